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
from jaxanim.scene.options import PHOTO, SceneOptions
from jaxanim.script.schema import is_folder

if TYPE_CHECKING:
    from jaxanim.motion.body import Body
    from jaxanim.rig.person import Person
    from jaxanim.scene.moves import Move
    from jaxanim.video.video import Video

_LIMBS = ("left", "right", "left_ankle", "right_ankle")
_WHO = "who, from 1 on the left (default: the most prominent)"
_GOES_WITH = {
    "between": "follow",
    "clip_fps": "follow",
    "side": "gesture",
    "speed": "gesture",
    "gesture_size": "gesture",
}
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


def _timed(text: str) -> tuple[float, str]:
    time, what = text.split(":", 1)
    return float(time), what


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
    parser.add_argument("--follow", type=Path, metavar="CLIP", help="a video, BVH, AMC, OpenPose JSON or saved poses")
    _add_form(
        parser, "--between", "START,END", "2,5.5", lambda text: _numbers(text, 2), "follow only those seconds of it"
    )
    parser.add_argument(
        "--clip-fps", type=float, metavar="N", help="of OpenPose's frames, if they do not say (default: 30)"
    )
    parser.add_argument(
        "--gesture", metavar="NAME", help="wave, point, clap, raise_hands, shrug, nod, random, and more"
    )
    parser.add_argument("--side", choices=_LIMBS[:2], help="the gesture's")
    parser.add_argument("--speed", type=float, metavar="X", help="the gesture's, over the usual")
    parser.add_argument("--gesture-size", type=float, metavar="X", help="likewise")
    parser.add_argument("--reach-seconds", type=float, metavar="S", help="how long a reach or --point takes")
    parser.add_argument(
        "--units", choices=("pixels", "canvas"), default="pixels", help="of targets, --point and --look"
    )
    repeatable: dict[str, Any] = {"action": "append", "default": []}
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
    parser.add_argument("--save-labels", type=Path, metavar="DIR", help="COCO keypoints, boxes and part masks")
    add_flags(parser, SceneOptions)
    _add_form(parser, "--background-at", "TIME:WHAT", "5:slide.png", _timed, "change the background then", **repeatable)
    parser.add_argument(
        "--person", type=int, metavar="N", help=f"{_WHO}; repeat it to move several alike", **repeatable
    )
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
    rigging.add_argument("--person", type=int, metavar="N", help=_WHO)


def _outputs(options: Namespace) -> dict[str, Kind]:
    paths = {
        name: getattr(options, name)
        for name in ("output", "save_labels", "save_poses", "save_torques", "save_openpose")
    }
    return {
        name: "folder" if is_folder(name.removeprefix("save_"), path) else "file"
        for name, path in paths.items()
        if path
    }


def _save(video: "Video", options: Namespace) -> None:
    """Every output or none, since a folder left by a failure would be in the way of the next try."""
    drafts, named = dict[Path, Path](), dict[str, Path]()
    with ExitStack() as held:
        for name, kind in _outputs(options).items():
            path = real(getattr(options, name))
            inside = [draft / path.relative_to(folder) for folder, draft in drafts.items() if folder in path.parents]
            if inside and name == "save_labels":
                raise InputError("--save-labels cannot lie inside the frames' folder. Name one beside it.")
            drafts[path] = inside[0] if inside else held.enter_context(staged(getattr(options, name), kind == "folder"))
            named[name.removeprefix("save_")] = drafts[path]
        video.save_all(named)


def _check_request(options: Namespace, shown: SceneOptions) -> None:
    from jaxanim.formats.video import check_output

    check_output(options.output, shown.fps, shown.is_transparent, bool(shown.audio))
    check_options(options, shown.files, **_outputs(options))
    for name, needed in _GOES_WITH.items():
        if getattr(options, name) is not None and getattr(options, needed) is None:
            raise InputError(f"--{name.replace('_', '-')} goes with --{needed}. Add that, or leave it out.")
    if len(set(options.person)) < len(options.person) or (
        len(options.person) > 1 and not (options.photo and options.photo.is_file())
    ):
        raise InputError("Several people must be different ones of a photo. Check --person.")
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
        return jaxanim.Point(options.point, units=options.units, seconds=options.reach_seconds)
    if options.track:
        return jaxanim.Track.from_csv(options.track, body)
    if options.follow:
        start, end = options.between or (0, None)
        return jaxanim.Follow(options.follow, start, end, options.clip_fps)
    if options.gesture is not None:
        speed, size = (1 if value is None else value for value in (options.speed, options.gesture_size))
        return jaxanim.Gesture(options.gesture, options.side, speed, size)
    targets = [getattr(options, name) for name in _LIMBS]
    return jaxanim.Reach(*targets, units=options.units, seconds=options.reach_seconds) if any(targets) else None


def _goals(options: Namespace, body: "Body") -> list["Move"]:
    import jaxanim

    hand, look = (
        options.hand and jaxanim.Hand(**dict(options.hand)),
        options.look and jaxanim.Look(options.look, units=options.units),
    )
    return list(filter(None, (hand, look, _goal(options, body))))


def animate(options: Namespace) -> None:
    """Make a video from a photo. With no goal and no push, the person waves."""
    flags = given_flags(options)
    if options.background_at:
        flags["background"] = [(0, flags.get("background", PHOTO)), *options.background_at]
    _check_request(options, shown := parsed(SceneOptions, flags))
    from jaxanim.motion.body import body_called
    from jaxanim.rig.person import Person

    with ThreadPoolExecutor(1) as thread:  # the people are found, and then cut out, while the rest loads
        numbers = (options.person or [None]) * bool(options.photo)
        found = [thread.submit(Person.from_photo, options.photo, number) for number in numbers]
        sharding = start_device(options)
        thread.submit(lambda: [each.result().cutout(body_called(options.body)) for each in found])
        from jaxanim.rig.actor import load_fitter
        from jaxanim.scene.moves import Push, Torque
        from jaxanim.scene.scene import Routine, Scene
        from jaxanim.video.video import Video

        models, alone = load_models(options), len(found) < 2
        pushes = [Push(*push) for push in options.push] + [Torque(*torque) for torque in options.torque]
        goals = _goals(options, models.dynamics.body)
        scene = (
            Scene(goals, pushes, **dict(shown))
            if alone
            else Scene.of_cast([Routine(goals, pushes)] * len(found), **dict(shown))
        )
        load_fitter(models.dynamics)
        people = [thread.submit(each.result).result() for each in found] or [Person.example(models.dynamics.body.name)]
        video = Video(people[0] if alone else people, scene, models, sharding)
        for person in people:
            _report_doubts(person)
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
    for outcome in (outcome for outcome in outcomes if outcome.seconds):
        print(
            f"{outcome.scene}: {outcome.seconds:.2f} s",
            *(f"{time:8.2f} s  {step}" for time, step in outcome.steps or ()),
            sep="\n",
        )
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
        print("A wrist leaves the picture. Give it more room: --extend, or another --place.", file=sys.stderr)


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
