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
    add_models(live)

    asking = commands.add_parser("study", help=study.__doc__, description=study.__doc__)
    asking.set_defaults(run=study)
    asking.add_argument("folders", type=Path, nargs="*", metavar="DIR", help="one for each method, of namesake videos")
    asking.add_argument("--answers", type=Path, default=Path("answers.jsonl"), metavar="FILE", help="added to")
    asking.add_argument("--pages", type=int, default=20, metavar="N", help="for each visitor (default: 20)")
    asking.add_argument("--wait", type=float, default=4, metavar="S", help="before Next unlocks (default: 4)")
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
    from jaxanim.rig.marks import check_body
    from jaxanim.rig.person import Person
    from jaxanim.scene.scene import Scene

    Scene(size=options.size)
    models = load_models(options)
    person = Person.from_photo(options.photo) if options.photo else Person.example(models.dynamics.body.name)
    check_body(person.marks, models.dynamics.body)
    studio = live.Studio(person, models, options.size, sharding)
    local.serve(live.live_application(studio, options.host), options.host, options.port)


def study(options: Namespace) -> None:
    """A local page that asks people which of two methods' videos they prefer."""
    from jaxanim.app import local
    from jaxanim.app.study import pages_of, study_application, tally
    from jaxanim.runtime import console

    if options.tally:
        header = ("question", "method", "against", "preferred", "95% interval", "answers")
        return console.table(header, tally(options.answers))
    if options.pages < 1 or not 0 <= options.wait <= 600:
        raise InputError("--pages must be at least 1, and --wait from 0 to 600.")
    pages = pages_of(options.folders)
    check_writable(options.answers)
    if options.answers.exists():
        tally(options.answers)  # refuses to add to a file of something else
    options.answers.parent.mkdir(parents=True, exist_ok=True)
    local.serve(
        study_application(pages, options.answers, options.pages, options.wait, options.host), options.host, options.port
    )
