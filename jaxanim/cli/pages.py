"""`serve` and `study`."""

from argparse import Namespace
from pathlib import Path

from jaxanim.cli.options import Commands, add_command, add_models, load_models, start_device
from jaxanim.errors import InputError
from jaxanim.formats.files import check_writable


def add_commands(commands: Commands) -> None:
    live = add_command(commands, "serve", serve)
    live.add_argument("photo", type=Path, nargs="?", metavar="PHOTO", help="or a rig folder (default: the example)")
    live.add_argument("--size", type=int, default=512, metavar="N", help="the picture's longest side (default: 512)")
    live.add_argument("--person", type=int, metavar="N", help="who, from 1 on the left (default: the most prominent)")
    add_models(live)

    asking = commands.add_parser("study", help=study.__doc__, description=study.__doc__)
    asking.set_defaults(run=study)
    asking.add_argument("folders", type=Path, nargs="*", metavar="DIR", help="one for each method, of namesake videos")
    asking.add_argument("--targets", type=Path, metavar="DIR", help="path files, with their photos, to draw on both")
    asking.add_argument("--answers", type=Path, default=Path("answers.jsonl"), metavar="FILE", help="added to")
    asking.add_argument("--pages", type=int, default=20, metavar="N", help="for each visitor (default: 20)")
    asking.add_argument("--wait", type=float, default=4, metavar="S", help="of playing before Next (default: 4)")
    asking.add_argument("--tally", action="store_true", help="show the preference rates, instead of serving")
    for parser in (live, asking):
        parser.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes any free one")
        parser.add_argument(
            "--host", default="127.0.0.1", help="another address of this machine opens it to that network"
        )


def serve(options: Namespace) -> None:
    """A local page on which you drag and push the person, and they respond."""
    sharding = start_device(options)
    from jaxanim.app import live, local
    from jaxanim.app.studio import Studio
    from jaxanim.app.subject import Subject, subject_in
    from jaxanim.formats.photo import read_photo
    from jaxanim.rig.marks import check_body
    from jaxanim.rig.person import Person
    from jaxanim.scene.scene import Scene

    Scene(size=options.size)
    models = load_models(options)
    body = models.dynamics.body
    if options.photo and not options.photo.is_dir():
        first = subject_in(read_photo(options.photo), body, options.person)
    else:
        first = Subject(Person.from_photo(options.photo) if options.photo else Person.example(body.name))
        check_body(first.person.marks, body)
    named = {name: getattr(options, name) for name in ("policy", "generator")}
    weights = {name: path if path == "none" else str(Path(path).resolve()) for name, path in named.items() if path}
    studio = Studio(first, models, options.size, sharding, weights)
    local.serve(live.live_application(studio, options.host), options.host, options.port)


def study(options: Namespace) -> None:
    """A local page that asks people which of two methods' videos they prefer."""
    from jaxanim.app import local
    from jaxanim.app.answers import read_answers, tally
    from jaxanim.app.pairs import pairs_in
    from jaxanim.app.study import Study, study_application
    from jaxanim.runtime import console

    if options.tally:
        header = ("question", "method", "against", "preferred", "95% interval", "answers")
        return console.table(header, tally(read_answers(options.answers)))
    if options.pages < 1 or not 0 <= options.wait <= 600:
        raise InputError("--pages must be at least 1, and --wait from 0 to 600.")
    check_writable(options.answers)
    asked = Study(pairs_in(options.folders, options.targets), options.answers, options.pages, options.wait)
    options.answers.parent.mkdir(parents=True, exist_ok=True)
    local.serve(study_application(asked, options.host), options.host, options.port)
