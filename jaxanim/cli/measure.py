"""`evaluate` and `bench`."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from jaxanim.cli.options import (
    Commands,
    add_body,
    add_command,
    add_models,
    add_parser,
    check_options,
    load_models,
    start_device,
    write_json,
)
from jaxanim.errors import InputError
from jaxanim.formats.files import staged

if TYPE_CHECKING:
    from jaxanim.runtime.sharding import Sharding


def add_commands(commands: Commands) -> None:
    evaluate = commands.add_parser("evaluate", help="Measure motion, pictures, hands or parts.")
    kinds = evaluate.add_subparsers(title="measures", metavar="MEASURE", required=True)
    moving = add_command(kinds, "motion", motion)
    source = moving.add_mutually_exclusive_group()
    source.add_argument(
        "--mocap", type=Path, metavar="DIR", help="recordings, split as `dataset` does (default: generated)"
    )
    source.add_argument("--data", type=Path, metavar="DIR", help="a dataset, whose clips are already retargeted")
    moving.add_argument(
        "--split",
        choices=("test", "validation", "all"),
        default="test",
        help="all: every clip, even those that trained the policy",
    )
    moving.add_argument("--quick", action="store_true", help="tracking alone")
    add_models(moving, generator=False)

    drawing = add_command(kinds, "pictures", pictures)
    drawing.add_argument("clips", type=Path, nargs="+", metavar="CLIP")
    drawing.add_argument("--frames", type=int, default=6, metavar="N", help="to score in each clip (default: 6)")
    drawing.add_argument("--seconds", type=float, default=4, metavar="S", help="to use of each clip (default: 4)")
    add_models(drawing)

    handling = add_command(kinds, "hands", hands)
    handling.add_argument("sources", type=Path, nargs="+", metavar="SOURCE", help="photos and videos, or folders")
    handling.add_argument("--every", type=int, default=30, metavar="N", help="frames of a video (default: 30)")
    handling.add_argument("--generator", type=Path, metavar="DIR", help="from `train hands` (default: the shipped one)")
    handling.add_argument("-o", "--output", type=Path, metavar="FILE.png", help="a sheet of some of them")

    parsing = add_command(kinds, "parts", parts)
    parsing.add_argument("--data", type=Path, metavar="DIR", required=True, help="folders of labelled photos")
    parsing.add_argument("--split", choices=("test", "validation"), default="test")
    add_parser(parsing)

    timing = add_command(commands, "bench", bench)
    timing.add_argument("--quick", action="store_true", help="one batch size, and fewer samples")
    timing.add_argument("--only", nargs="+", default=[], metavar="WORKLOAD", help="such as env mjx, or ppo brax_ppo")
    timing.add_argument("--plot", type=Path, metavar="FILE.png", help="chart the rates by batch")
    timing.add_argument("--trace", type=Path, metavar="DIR", help="save a profiler trace of each workload")
    timing.add_argument(
        "--data", type=Path, metavar="DIR", help="a dataset: race to a policy on it instead, for up to hours"
    )
    timing.add_argument("--seeds", type=int, choices=(1, 2, 3), default=3, help="for each contender of the race")
    add_body(timing)
    timing.add_argument("--compare", type=Path, nargs=2, metavar=("A.json", "B.json"), help="instead of timing")
    for parser in (moving, drawing):
        parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="for plots and comparison videos")
    for parser in (moving, drawing, handling, parsing, timing):
        parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures")


def _begin(options: Namespace) -> "Sharding":
    check_options(options, output="folder", json="file")
    return start_device(options)


def motion(options: Namespace) -> None:
    """Tracking, reaching and recovery on held-out arm work, in the learned model and the true simulator."""
    _begin(options)
    from jaxanim.control.policy import load_controller
    from jaxanim.evaluate import charts
    from jaxanim.evaluate.motion import evaluate_motion, held_out_clips
    from jaxanim.runtime import console

    policy, model = load_controller(options.policy, options.dynamics, options.body)
    clips, bias = held_out_clips(options.policy, model.body, options.data, options.mocap, options.split)
    report = evaluate_motion(policy, model, clips, options.quick, bias)

    def cell(name: str) -> str:
        form = "g" if "episodes" in name else ".2f" if "ratio" in name else ".1%"
        return format(report.figures[name], form) if name in report.figures else ""

    names = dict.fromkeys(
        name.removesuffix("_true").removesuffix("_3d_baseline").removesuffix("_still") for name in report.figures
    )
    rows = ([name.replace("_", " "), *(cell(name + suffix) for suffix in charts.METHODS)] for name in names)
    console.table((f"Clips: {len(clips)}", *charts.METHODS.values()), rows)
    if options.output:
        with staged(options.output, folder=True) as draft:
            charts.plot_errors(draft / "errors.png", model.body, report)
            charts.write_comparisons(draft, model.body, report)
    write_json(options.json, report.figures | {"clips": [clip.name for clip in clips]})


def pictures(options: Namespace) -> None:
    """Redraw each clip from its first frame, and score that against the real frames."""
    if options.frames < 1 or not 0 < options.seconds <= 60:
        raise InputError("--frames must be at least 1, and --seconds above 0 and at most 60.")
    from jaxanim.evaluate.lpips import LPIPS
    from jaxanim.evaluate.pictures import METHODS, compare
    from jaxanim.formats.video import frame_rate, write_video
    from jaxanim.runtime import console

    for clip in options.clips:
        frame_rate(clip)  # refuses an unreadable clip before any long work
    sharding = _begin(options)
    models, lpips, scores = load_models(options), LPIPS.load(), {}
    with staged(options.output, folder=True) if options.output else nullcontext() as draft:
        for number, clip in enumerate(console.track(options.clips, "Comparing")):
            try:
                comparison = compare(models, clip, options.seconds, sharding)
            except InputError as error:
                console.say(f"Skipped {clip}: {error}")
                continue
            scores[str(clip)] = comparison.score(lpips, options.frames)
            if draft:
                size = (256 * (1 + len(METHODS)), 256)
                write_video(draft / f"{number:02d}_{clip.stem}.mp4", [comparison.side_by_side()], size, comparison.fps)
        if not scores:
            raise InputError("No clip could be used. Each one's reason is above.")
    means = {name: fmean(score[name] for score in scores.values()) for name in next(iter(scores.values()))}
    rows = (
        [name, f"{means['psnr' + suffix]:.2f}", f"{means['lpips' + suffix]:.4f}", f"{means['flicker' + suffix]:.2f}"]
        for suffix, name in METHODS.items()
    )
    console.table(
        (f"Clips: {len(scores)}", "PSNR", "LPIPS", "flicker"),
        [*rows, ["real video", "", "", f"{means['flicker_real']:.2f}"]],
    )
    write_json(options.json, means | {"clips": scores})


def hands(options: Namespace) -> None:
    """Cut each hand away, draw it again from its points, and score that against the real one."""
    if options.every < 1:
        raise InputError("--every must be at least 1.")
    check_options(options, output="file", json="file")
    start_device(options)
    from jaxanim.data.hands.sources import found_hands
    from jaxanim.evaluate.hands import METHODS, score_hands
    from jaxanim.evaluate.lpips import LPIPS
    from jaxanim.formats.photo import write_png
    from jaxanim.picture.hand_generator import HandGenerator
    from jaxanim.runtime import console

    generator, lpips = HandGenerator.load(options.generator), LPIPS.load()
    figures, sheet = score_hands(generator, lpips, found_hands(options.sources, options.every))
    rows = ([name, f"{figures['lpips' + suffix]:.4f}"] for suffix, name in METHODS.items())
    console.table((f"Hands: {figures['hands']}", "LPIPS"), rows)
    if options.output:
        with staged(options.output) as draft:
            write_png(draft, sheet)
    write_json(options.json, figures)


def parts(options: Namespace) -> None:
    """Score the parser, and the arms' layers, on labelled photos that it was not trained on."""
    check_options(options, json="file")
    start_device(options)
    from jaxanim.data.labelled import labelled_photos
    from jaxanim.evaluate.parts import MEASURES, evaluate_parts
    from jaxanim.formats.checkpoint import open_checkpoint
    from jaxanim.rig.parse.parser import Parser
    from jaxanim.runtime import console

    trained_on = set(open_checkpoint("parser", options.parser).label["photos"])
    photos = [
        photo
        for photo in labelled_photos(options.data)
        if photo.split == options.split and photo.name not in trained_on
    ]
    if not photos:
        raise InputError(f"The {options.split} split holds no photo that the parser has not seen. Give more photos.")
    figures = evaluate_parts(Parser.load(options.parser), console.track(photos, "Parsing"))
    rows = (
        [MEASURES[name], f"{mean:.3f}" if "iou" in name else f"{mean:.2%}", str(count)]
        for name, (mean, count) in figures.items()
    )
    console.table(("measure", "mean", "photos"), rows)
    write_json(
        options.json, {name: mean for name, (mean, _) in figures.items()} | {"photos": [photo.name for photo in photos]}
    )


def bench(options: Namespace) -> None:
    """Time stepping, training and drawing, beside MJX, MuJoCo and Brax. It needs no data or downloads."""
    from jaxanim.bench import tables

    if options.compare:
        return tables.compare(*options.compare)
    if options.plot and options.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("--plot must name a .png, .svg or .pdf file.")
    check_options(options, trace="folder", json="file", plot="file")
    sharding = start_device(options)
    import jax

    from jaxanim.bench.suite import run_bench, run_race

    jax.config.update("jax_enable_compilation_cache", False)  # so that compile times are cold
    if options.data:
        result = run_race(sharding, options.data, options.only, options.seeds)
    else:
        result = run_bench(sharding, options.body or "upper", options.quick, options.only, options.trace)
    (tables.show_race if options.data else tables.show)(result)
    write_json(options.json, result)
    if options.plot:
        with staged(options.plot) as draft:
            (tables.plot_race if options.data else tables.plot)(draft, result, options.plot.suffix[1:].lower())
