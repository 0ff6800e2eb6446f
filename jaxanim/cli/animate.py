"""`animate` and `rig`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxanim.cli.options import Commands, add_command, add_models, start_device
from jaxanim.errors import InputError
from jaxanim.formats.files import check_writable

if TYPE_CHECKING:
    from jaxanim.video import Video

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


def _add_form(
    parser: ArgumentParser,
    flag: str,
    form: str,
    example: str,
    parse: Callable[[str], tuple],
    help: str,
    **more: Any,
) -> None:
    def parsed(text: str) -> tuple:
        try:
            return parse(text)
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not {form}, such as {example}") from None

    parser.add_argument(flag, type=parsed, metavar=form, help=f"{help}, as {example}", **more)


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
    for side in ("left", "right"):
        _add_form(
            parser,
            f"--{side}",
            "X,Y",
            "740,150",
            lambda text: _numbers(text, 2),
            "reach there with that wrist",
        )
    parser.add_argument(
        "--track", type=Path, metavar="PATHS.csv", help="columns time, left_wrist_x, left_wrist_y, and so on"
    )
    repeatable = {"action": "append", "default": []}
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
    parser.add_argument("--seconds", type=float, metavar="S", help="default: the goal's length, or 4")
    parser.add_argument("--fps", type=float, default=30, metavar="N", help="default: 30; it only resamples the motion")
    parser.add_argument("--size", type=int, metavar="N", help="the longest side (default: the photo's, at most 1280)")
    parser.add_argument("--extend", action="store_true", help="widen the picture to fit the motion")
    parser.add_argument("--overlay", action="store_true", help="mark targets green and wrists red")
    parser.add_argument("--sample", action="store_true", help="sample the policy's actions, as the paper does")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for --sample")
    add_models(parser)

    rigging = add_command(commands, "rig", rig)
    rigging.add_argument("photo", type=Path, metavar="PHOTO")
    rigging.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    for own in (parser, rigging):
        own.add_argument(
            "--person", type=int, metavar="N", help="who, from 1 on the left (default: the most prominent)"
        )


def _check_paths(options: Namespace) -> None:
    from jaxanim.formats.video import check_output

    check_output(options.output, options.fps)
    if options.save_poses:
        check_writable(options.save_poses)
    paths = [path.resolve() for path in (options.photo, options.track, options.output, options.save_poses) if path]
    if len(set(paths)) < len(paths):
        raise InputError("An output would overwrite an input or the other output. Give each its own name.")
    if options.track and (options.left or options.right):
        raise InputError("--track cannot be combined with --left or --right. A path of one row is a reach.")


def animate(options: Namespace) -> None:
    """Make a video from a photo. With no goal and no push, the person waves."""
    _check_paths(options)
    from jaxanim.algorithm import Models
    from jaxanim.person import Person
    from jaxanim.scene import Push, Reach, Scene, Torque, Track
    from jaxanim.video import Video

    reach = Reach(options.left, options.right) if options.left or options.right else None
    scene = Scene(
        Track.from_csv(options.track) if options.track else reach,
        [Push(*push) for push in options.push] + [Torque(*torque) for torque in options.torque],
        **{name: getattr(options, name) for name in ("seconds", "fps", "size", "extend", "overlay", "sample", "seed")},
    )
    person = Person.from_photo(options.photo, options.person) if options.photo else Person.example()
    fleet = start_device(options)
    video = Video(person, scene, Models.load(options.policy, options.generator, options.dynamics), fleet)
    video.save(options.output)
    if options.save_poses:
        video.save_poses(options.save_poses)
    _report(video)
    print(f"Wrote {options.output}: {len(video)} frames of {video.size[0]}×{video.size[1]}")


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
    """Write a photo's keypoints and mask as files to correct; `animate DIR` uses them."""
    check_writable(options.output, folder=True)
    from jaxanim.person import Person

    person = Person.from_photo(options.photo, options.person)
    start_device(options)
    person.save(options.output)
    print(f"Wrote {options.output}. Check overlay.png, and correct keypoints.json or mask.png.")
