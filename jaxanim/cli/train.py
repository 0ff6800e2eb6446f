"""`dataset`, `pairs` and `train`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from jaxanim.cli.options import Commands, add_command, add_settings, read_settings, start_device
from jaxanim.config import DatasetConfig, DynamicsConfig, GeneratorConfig, PolicyConfig
from jaxanim.formats.files import check_run_folder, check_writable

if TYPE_CHECKING:
    from jaxanim.train.run import Training


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "dataset", dataset)
    parser.add_argument("--mocap", type=Path, metavar="DIR", help="BVH and ASF/AMC files (default: generated motion)")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    add_settings(parser, DatasetConfig)

    parser = add_command(commands, "pairs", pairs)
    parser.add_argument("sources", type=Path, nargs="*", metavar="SOURCE", help="videos and photos, or folders of them")
    parser.add_argument(
        "--stills", type=Path, nargs="+", default=[], metavar="DIR", help="each: one person in one outfit"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)

    train = commands.add_parser("train", help="Train the dynamics model, a policy or the generator.")
    models = train.add_subparsers(title="models", metavar="MODEL", required=True)
    for run, config in ((dynamics, DynamicsConfig), (policy, PolicyConfig), (generator, GeneratorConfig)):
        parser = add_command(models, run.__name__, run)
        made_by = "pairs" if run is generator else "dataset"
        parser.add_argument("--data", type=Path, metavar="DIR", help=f"from `jaxanim {made_by}` (default: generated)")
        parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
        parser.add_argument("--resume", action="store_true", help="continue the run in the output folder")
        if run is policy:
            parser.add_argument(
                "--dynamics",
                type=Path,
                metavar="DIR",
                help="the model to train in (default: the shipped one)",
            )
            parser.add_argument("--backend", choices=("learned", "mjx"), default="learned")
        add_settings(parser, config)


def dataset(options: Namespace) -> None:
    """Turn recordings into torques and keypoints."""
    config = read_settings(options, DatasetConfig)
    check_writable(options.output, folder=True)
    start_device(options)
    from jaxanim.motion.body import UPPER
    from jaxanim.train.clips import clips_by_split
    from jaxanim.train.simulate import build_dataset

    made = build_dataset(UPPER, clips_by_split(UPPER, options.mocap), config)
    made.save(options.output)
    counts = ", ".join(f"{len(made.clips[split])} {split}" for split in made.episodes)
    error = made.notes["reproduction_error"]
    print(f"Wrote {options.output} from {counts} clips. Torques reproduce the wrists to {error:.1%} of torso length.")


def pairs(options: Namespace) -> None:
    """Turn videos and photos into the generator's training pairs."""
    check_writable(options.output, folder=True)
    start_device(options)
    from jaxanim.train.sources import make_pairs

    made = make_pairs(options.sources, options.stills, abs(options.seed))
    made.save(options.output)
    print(f"Wrote {options.output}: {len(made.train)} training and {len(made.validation)} validation pairs.")


def _begin(options: Namespace) -> None:
    check_run_folder(options.output, options.resume)
    start_device(options)


def _run(options: Namespace, training: "Training") -> None:
    from jaxanim.train.run import run

    try:
        run(training, options.output, options.resume)
    except KeyboardInterrupt:
        print("Add --resume to the same command to go on from the last checkpoint.", file=sys.stderr)
        raise
    print(f"Wrote {options.output}. Use it with --{training.label['kind']}.")


def dynamics(options: Namespace) -> None:
    """Train the model that predicts the next 2D state from 3D torques."""
    config = read_settings(options, DynamicsConfig)
    _begin(options)
    from jaxanim.motion.body import UPPER
    from jaxanim.train.clips import clips_by_split
    from jaxanim.train.dataset import Dataset
    from jaxanim.train.dynamics import dynamics_training
    from jaxanim.train.simulate import build_dataset

    data = (
        Dataset.load(options.data)
        if options.data
        else build_dataset(UPPER, clips_by_split(UPPER, None), DatasetConfig(episodes=2048))
    )
    _run(options, dynamics_training(config, data))


def policy(options: Namespace) -> None:
    """Train a policy by PPO, then fine-tune it through the learned model."""
    config = read_settings(options, PolicyConfig)
    _begin(options)
    from jaxanim import envs
    from jaxanim.train.policy import policy_training

    recipe = envs.recipe(
        config.task, options.backend, config.reward.model_dump(), dynamics=options.dynamics, data=options.data
    )
    _run(options, policy_training(config, recipe))


def generator(options: Namespace) -> None:
    """Train the GAN that repairs the warped layers."""
    config = read_settings(options, GeneratorConfig)
    _begin(options)
    from jaxanim.train.generator import generator_training
    from jaxanim.train.pairs import Pairs

    _run(options, generator_training(config, Pairs.load(options.data) if options.data else Pairs.of_example()))
