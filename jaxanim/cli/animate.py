"""`animate`, `render` and `rig`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxanim.cli.options import (
    Commands,
    add_command,
    add_flags,
    add_hosts,
    add_models,
    add_parser,
    check_options,
    given_flags,
    load_models,
    start_device,
    write_json,
)
from jaxanim.errors import InputError
from jaxanim.formats.files import staged
from jaxanim.formats.paths import Kind, real
from jaxanim.formats.validation import parsed
from jaxanim.scene.options import TRANSPARENT, SceneOptions, is_picture
from jaxanim.script.schema import is_folder

if TYPE_CHECKING:
    from jaxanim.motion.body import Body
    from jaxanim.rig.person import Person
    from jaxanim.scene.moves import Move
    from jaxanim.video.video import Video

_LIMBS = ("left", "right", "left_ankle", "right_ankle")
_SHORT = 0.05
"""A wrist that ends further than this share of torso length from its target is reported."""


def _numbers(text: str, count: int) -> tuple[float, ...]:
    numbers = tuple(float(part) for part in text.split(","))
    if len(numbers) != count:
        raise ValueError(text)
    return numbers


def _impulse(text: str, count: int) -> tuple:
    time, joint, amounts, *seconds = text.split(":", 3)
    return float(time), joint.strip(), _numbers(amounts, count), *map(float, seconds)


def _hand(text: str) -> tuple[str, str]:
    side, shape = (part.strip() for part in text.split(":"))
    if side not in _LIMBS[:2]:
        raise ValueError(text)
    return side, shape


def _add_form(
    parser: ArgumentParser,
    flag: str,
    form: str,
    example: str,
    parse: Callable[[str], tuple],
    help: str,
    **more: Any,
) -> None:
    def checked(text: str) -> tuple:
        try:
            return parse(text)
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not {form}, such as {example}") from None

    parser.add_argument(flag, type=checked, metavar=form, help=f"{help}, as {example}", **more)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "animate", animate)
    parser.epilog = "Coordinates are the photo's pixels, x right and y down. Left and right are the person's own."
    parser.add_argument(
        "photo", type=Path, nargs="?", metavar="PHOTO", help="a photo or a rig folder (default: the example)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        required=True,
        help=".mp4, .webm, .gif, or a folder for PNGs",
    )
    for side in _LIMBS:
        _add_form(
            parser,
            f"--{side}".replace("_", "-"),
            "X,Y",
            "740,150",
            lambda text: _numbers(text, 2),
            f"reach there with that {'ankle' if 'ankle' in side else 'wrist'}",
        )
    parser.add_argument(
        "--track", type=Path, metavar="PATHS.csv", help="columns time, left_wrist_x, left_wrist_y, and so on"
    )
    parser.add_argument("--follow", type=Path, metavar="CLIP", help="a video, BVH, AMC or saved poses of anyone")
    parser.add_argument(
        "--gesture", metavar="NAME", help="wave, point, clap, raise_hands, shrug, nod, shake_head, and more"
    )
    repeatable = {"action": "append", "default": []}
    for flag, does in (("--point", "touch that place with a finger, or aim at it"), ("--look", "look there")):
        _add_form(parser, flag, "X,Y", "740,150", lambda text: _numbers(text, 2), does)
    shapes = "relaxed, open, fist, point, peace, thumbs_up or photo"
    _add_form(parser, "--hand", "SIDE:SHAPE", "left:peace", _hand, shapes, **repeatable)
    _add_form(
        parser,
        "--push",
        "TIME:JOINT:FX,FY[:SECONDS]",
        "1.0:chest:200,0",
        lambda text: _impulse(text, 2),
        "a force in newtons",
        **repeatable,
    )
    _add_form(
        parser,
        "--torque",
        "TIME:JOINT:TX,TY,TZ[:SECONDS]",
        "1.0:pelvis:0,0,100",
        lambda text: _impulse(text, 3),
        "a torque in N·m",
        **repeatable,
    )
    parser.add_argument("--save-poses", type=Path, metavar="FILE.csv", help="write every frame's keypoints")
    parser.add_argument("--save-torques", type=Path, metavar="FILE.csv", help="write every frame's joint torques")
    parser.add_argument("--save-openpose", type=Path, metavar="FILE.json", help="or a folder, for a file per frame")
    add_flags(parser, SceneOptions)
    add_models(parser)

    batch = add_command(commands, "render", render)
    batch.add_argument("script", type=Path, metavar="SCENES.yaml")
    batch.add_argument("--check", action="store_true", help="validate every scene and photo, and write nothing")
    batch.add_argument(
        "--report", type=Path, metavar="FILE.json", help="each scene's outcome, tracking error and doubts"
    )
    add_hosts(batch)

    rigging = add_command(commands, "rig", rig)
    rigging.add_argument("photo", type=Path, metavar="PHOTO")
    rigging.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    add_parser(rigging)
    for command in (parser, rigging):
        command.add_argument(
            "--person", type=int, metavar="N", help="who, from 1 on the left (default: the most prominent)"
        )


def _outputs(options: Namespace) -> dict[str, Kind]:
    paths = {name: getattr(options, name) for name in ("output", "save_poses", "save_torques", "save_openpose")}
    return {
        name: "folder" if is_folder(name.removeprefix("save_"), path) else "file"
        for name, path in paths.items()
        if path
    }


def _save(video: "Video", options: Namespace) -> None:
    """Every output or none, since a folder left by a failure would be in the way of the next try."""
    drafts: dict[Path, Path] = {}
    with ExitStack() as held:
        for name, kind in _outputs(options).items():
            path = real(getattr(options, name))
            inside = [draft / path.relative_to(folder) for folder, draft in drafts.items() if folder in path.parents]
            drafts[path] = inside[0] if inside else held.enter_context(staged(getattr(options, name), kind == "folder"))
            getattr(video, "save" if name == "output" else name)(drafts[path])


def _check_request(options: Namespace, shown: SceneOptions) -> None:
    from jaxanim.formats.video import check_output

    check_output(options.output, shown.fps, shown.background == TRANSPARENT)
    check_options(options, [Path(shown.background)] * is_picture(shown.background), **_outputs(options))
    reaches = any(getattr(options, name) for name in _LIMBS)
    if sum(map(bool, (reaches, options.point, options.track, options.follow, options.gesture))) > 1:
        raise InputError(
            "Give one goal: targets, --point, --track, --follow or --gesture. `jaxanim render` can chain them."
        )
    if len(dict(options.hand)) < len(options.hand):
        raise InputError("Give each hand one shape. `jaxanim render` can chain them.")


def _goal(options: Namespace, body: "Body") -> "Move | None":
    import jaxanim

    if options.point:
        return jaxanim.Point(options.point)
    if options.track:
        return jaxanim.Track.from_csv(options.track, body)
    if options.follow:
        return jaxanim.Follow(options.follow)
    if options.gesture is not None:
        return jaxanim.Gesture(options.gesture)
    targets = [getattr(options, name) for name in _LIMBS]
    return jaxanim.Reach(*targets) if any(targets) else None


def _goals(options: Namespace, body: "Body") -> list["Move"]:
    import jaxanim

    hand, look = options.hand and jaxanim.Hand(**dict(options.hand)), options.look and jaxanim.Look(options.look)
    return list(filter(None, (hand, look, _goal(options, body))))


def animate(options: Namespace) -> None:
    """Make a video from a photo. With no goal and no push, the person waves."""
    shown = parsed(SceneOptions, given_flags(options))
    _check_request(options, shown)
    from jaxanim.motion.body import body_called
    from jaxanim.rig.person import Person

    with ThreadPoolExecutor(1) as thread:  # the person is found, and then cut out, while the rest loads
        found = thread.submit(Person.from_photo, options.photo, options.person) if options.photo else None
        sharding = start_device(options)
        if found:
            thread.submit(lambda: found.result().cutout(body_called(options.body)))
        from jaxanim.rig.actor import load_fitter
        from jaxanim.scene.moves import Push, Torque
        from jaxanim.scene.scene import Scene
        from jaxanim.video.video import Video

        models = load_models(options)
        pushes = [Push(*push) for push in options.push] + [Torque(*torque) for torque in options.torque]
        scene = Scene(_goals(options, models.dynamics.body), pushes, **dict(shown))
        load_fitter(models.dynamics)
        person = thread.submit(found.result).result() if found else Person.example(models.dynamics.body.name)
        video = Video(person, scene, models, sharding)
        _report_doubts(person)
        thread.submit(lambda: video.poses)  # for the report
        _save(video, options)
    _report(video)
    print(f"Wrote {options.output}: {len(video)} frames of {video.size[0]}×{video.size[1]}")


def render(options: Namespace) -> int:
    """Make the videos that a script lists. A rerun skips those that are up to date."""
    report = options.report
    if report and report.suffix.lower() != ".json":
        raise InputError("--report must name a .json file.")
    if report and options.hosts:
        report = report.with_suffix(f".{options.rank}.json")
    from jaxanim.script.jobs import jobs_of
    from jaxanim.script.render import render_jobs

    outcomes = render_jobs(jobs_of(options.script, report), options.check, start_device(options))
    counts = Counter(outcome.status for outcome in outcomes)
    rows = [{name: value for name, value in asdict(outcome).items() if value is not None} for outcome in outcomes]
    write_json(report, {"counts": counts, "scenes": rows})
    print(", ".join(f"{count} {status}" for status, count in counts.items()) or "No scene falls to this host.")
    return (2 if options.check else 1) * ("failed" in counts)


def _report_doubts(person: "Person") -> None:
    if doubts := person.doubts():
        print(f"This photo may come out badly: {'; '.join(doubts)}.", file=sys.stderr)


def _report(video: "Video") -> None:
    for name, pixels in video.shortfall.items():
        if pixels > _SHORT * video.torso:
            wrist, share = name.replace("_", " "), pixels / video.torso
            print(
                f"The {wrist} stopped {pixels:.0f} px short of its target ({share:.0%} of torso length).",
                file=sys.stderr,
            )
    if video.leaves_frame:
        print("A wrist leaves the picture. Add --extend to widen it.", file=sys.stderr)


def rig(options: Namespace) -> None:
    """Write a photo's keypoints, parts and mask as files to correct; `animate DIR` uses them."""
    check_options(options, output="folder")
    from jaxanim.rig.person import Person

    person = Person.from_photo(options.photo, options.person)
    start_device(options)
    if options.parser:
        from jaxanim.rig.parse.parser import Parser

        person = replace(
            person, marks=Parser.load(options.parser).parse(person.photo, person.marks, person.keeps_outline)
        )
    person.save(options.output)
    _report_doubts(person)
    print(f"Wrote {options.output}. Check overlay.png, and correct keypoints.json, parts.png or mask.png.")
