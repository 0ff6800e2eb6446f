"""`dataset`, `pairs` and `train`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Hashable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from jaxanim.cli.options import (
    Commands,
    add_body,
    add_command,
    add_hosts,
    add_settings,
    check_options,
    read_settings,
    start_device,
)
from jaxanim.config import (
    PERSONAL,
    DatasetConfig,
    DynamicsConfig,
    GeneratorConfig,
    HandsConfig,
    ParserConfig,
    PolicyConfig,
    Settings,
)
from jaxanim.errors import InputError, TrainingError

if TYPE_CHECKING:
    from jaxanim.runtime.sharding import Sharding
    from jaxanim.train.run import Training


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "dataset", dataset)
    parser.add_argument(
        "--mocap", type=Path, metavar="DIR", help="BVH, ASF/AMC and NPZ files (default: generated motion)"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    add_body(parser)
    add_settings(parser, DatasetConfig)

    parser = add_command(commands, "pairs", pairs)
    parser.add_argument("sources", type=Path, nargs="*", metavar="SOURCE", help="videos and photos, or folders of them")
    parser.add_argument(
        "--stills", type=Path, nargs="+", default=[], metavar="DIR", help="each: one person in one outfit"
    )
    parser.add_argument("--synthetic", type=int, default=100, metavar="N", help="rendered people (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)

    train = commands.add_parser("train", help="Train the dynamics model, a policy, both, a generator or the parser.")
    models = train.add_subparsers(title="models", metavar="MODEL", required=True)
    for name, run, config, data in (
        ("dynamics", dynamics, DynamicsConfig, "from `jaxanim dataset`"),
        ("policy", policy, PolicyConfig, "from `jaxanim dataset`"),
        ("generator", generator, GeneratorConfig, "from `jaxanim pairs`"),
        ("hands", hands, HandsConfig, "folders of photos, videos and rigged meshes"),
        ("parser", train_parser, ParserConfig, "folders of labelled photos"),
    ):
        parser = add_command(models, name, run)
        if run is hands:
            parser.add_argument("--data", type=Path, nargs="+", metavar="DIR", required=True, help=data)
        else:
            parser.add_argument("--data", type=Path, metavar="DIR", help=f"{data} (default: generated)")
        parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
        parser.add_argument("--resume", action="store_true", help="continue the run in the output folder")
        parser.add_argument("--seeds", metavar="0,1,2", help="train one model for each, in a folder of its own")
        parser.add_argument(
            "--sweep",
            action="append",
            default=[],
            metavar="SETTING=A,B",
            help="likewise, as reward.task=0.1,1; repeat it for every combination",
        )
        add_hosts(parser)
        if run is generator:
            parser.add_argument("--video", type=Path, nargs="+", help="of one person, to fine-tune on; or folders")
            parser.add_argument("--start", metavar="DIR|none", help="weights to go on from (--video: the shipped ones)")
        elif run in (dynamics, policy):
            add_body(parser)
        if run is policy:
            parser.add_argument(
                "--dynamics",
                type=Path,
                metavar="DIR",
                help="the model to train in (default: the shipped one)",
            )
            parser.add_argument("--backend", choices=("learned", "mjx"), default="learned")
            parser.add_argument(
                "--start", type=Path, metavar="DIR", help="a policy to go on from; it brings its dynamics model"
            )
        add_settings(parser, config)

    parser = add_command(models, "motion", motion)
    parser.add_argument("--mocap", type=Path, metavar="DIR", help="recordings (default: generated motion)")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    parser.add_argument("--resume", action="store_true", help="continue from whichever stage it had reached")
    add_body(parser)
    for stage in ("dataset", "dynamics", "policy"):
        parser.add_argument(f"--{stage}-config", type=Path, metavar="FILE", help="a YAML file of settings")


def dataset(options: Namespace) -> None:
    """Turn recordings into torques and keypoints."""
    config = read_settings(options, DatasetConfig)
    check_options(options, output="folder")
    start_device(options)
    from jaxanim.data.simulate import dataset_from
    from jaxanim.motion.body import body_called

    made = dataset_from(body_called(options.body), options.mocap, config)
    made.save(options.output)
    counts = ", ".join(f"{len(made.clips[split])} {split}" for split in made.episodes)
    error = made.notes["reproduction_error"]
    print(f"Wrote {options.output} from {counts} clips. Torques reproduce the wrists to {error:.1%} of torso length.")
    if skipped := made.notes["skipped"]:
        print(f"{len(skipped)} recordings were skipped; dataset.json gives the reasons.")


def pairs(options: Namespace) -> None:
    """Turn videos and photos into the generator's training pairs."""
    check_options(options, output="folder")
    start_device(options)
    from jaxanim.data.pairs import save_pairs
    from jaxanim.data.sources import general_pairs

    train, validation = general_pairs(options.sources, options.stills, options.synthetic, abs(options.seed))
    save_pairs(options.output, train, validation)
    print(f"Wrote {options.output}: {len(train.kinds)} training and {len(validation.kinds)} validation pairs.")


def _begin[Config: Settings](
    options: Namespace, kind: str, settings: type[Config], base: Config | None = None
) -> tuple[dict[str, Config], "Sharding"]:
    """The runs' settings by the name of their folder in the output, which is empty for a run alone."""
    config = read_settings(options, settings, base)
    from jaxanim.train.sweep import check_sweep, variants

    swept = [text.partition("=") for text in options.sweep] + [("seed", "=", options.seeds)] * bool(options.seeds)
    if not all(values for _, _, values in swept):
        raise InputError("--sweep needs a setting and its values, as reward.task=0.1,1.")
    axes = [(name.strip().replace("-", "_"), values.replace(" ", "").split(",")) for name, _, values in swept]
    configs = variants(config, axes)
    check_options(options, output="run")
    if not options.rank:
        check_sweep(kind, options.output, configs, options.resume)
    return configs, start_device(options, every_host=True)


def _run[Config: Settings](
    options: Namespace,
    configs: dict[str, Config],
    make: Callable[[list[Config]], "Training"],
    memory_settings: tuple[str, ...],
    shape: Callable[[Config], Hashable] = id,
) -> None:
    """Runs of one `shape` that are in step train together, and each such group in turn."""
    from jaxanim.train.run import memory_advice, run
    from jaxanim.train.sweep import in_step, summarise

    faults, headline = [], tuple[str, ...]()
    for names in in_step(options.output, configs, shape):
        try:
            with memory_advice(*memory_settings):
                training = make([configs[name] for name in names])
                headline = training.headline
                run(training, [options.output / name for name in names], options.resume)
        except TrainingError as error:
            faults.append(error)
        except KeyboardInterrupt:
            print("Add --resume to the same command to go on from the last checkpoint.", file=sys.stderr)
            raise
    if "" not in configs and not options.rank:
        summarise(options.output, list(configs), headline)
    if faults:
        raise faults[0]
    used = "it" if "" in configs else "each folder in it"
    print(f"Wrote {options.output}. Use {used} with --{training.labels[0]['kind'].replace('hands', 'generator')}.")


def dynamics(options: Namespace) -> None:
    """Train the model that predicts the next 2D state from 3D torques."""
    configs, sharding = _begin(options, "dynamics", DynamicsConfig)
    from jaxanim.data.dataset import Dataset
    from jaxanim.data.simulate import dataset_from
    from jaxanim.motion.body import body_called
    from jaxanim.train.dynamics import MEMORY_SETTINGS, dynamics_training

    body = body_called(options.body)
    data = Dataset.load(options.data) if options.data else dataset_from(body, None, DatasetConfig(episodes=2048))
    if options.body and data.body.name != body.name:
        raise InputError(f"{options.data} is for the {data.body.name} body. Leave out --body.")
    _run(options, configs, lambda group: dynamics_training(group[0], data, sharding), MEMORY_SETTINGS)


def policy(options: Namespace) -> None:
    """Train a policy by PPO, then fine-tune it through the learned model."""
    earlier, begun = None, [options.output, *options.output.glob("*=*")] if options.resume else []
    if begun:
        from jaxanim.train.policy.training import earlier_settings

        earlier = next(filter(None, map(earlier_settings, begun)), None)
    configs, sharding = _begin(options, "policy", PolicyConfig, earlier)
    from dataclasses import replace

    from jaxanim import envs
    from jaxanim.control.policy import load_controller
    from jaxanim.formats.checkpoint import open_checkpoint
    from jaxanim.train.policy.training import MEMORY_SETTINGS, configured, in_its_own_model, policy_training, shape_of

    start, model = load_controller(options.start, body=options.body) if options.start else (None, None)
    body = model.body.name if model else options.body
    spec = envs.env_spec("all", options.backend, dynamics=options.dynamics, data=options.data, body=body)
    if model and options.backend == "learned" and not options.dynamics:
        spec = replace(spec, dynamics=model, inherited_clips=())
    for run in begun:
        spec = in_its_own_model(spec, run)
    if start:
        seen = open_checkpoint("policy", options.start).label.get("clips", [])
        spec = replace(spec, inherited_clips=[*spec.inherited_clips, *seen], posture=True)

    def make(group: list[PolicyConfig]) -> "Training":
        return policy_training([(config, configured(spec, config)) for config in group], sharding, start)

    _run(options, configs, make, MEMORY_SETTINGS, shape_of)


def motion(options: Namespace) -> None:
    """From recordings to a folder for `--policy`: the dataset, then the dynamics model, then the policy."""
    files = {stage: getattr(options, f"{stage}_config") for stage in ("dataset", "dynamics", "policy")}
    config = DatasetConfig.load(files["dataset"])
    DynamicsConfig.load(files["dynamics"])  # a fault in a later file must not wait for the first stage
    PolicyConfig.load(files["policy"])
    check_options(options, output="run" if options.resume else "folder")
    data, model = options.output / "data", options.output / "dynamics"
    if data.exists():
        from jaxanim.data.simulate import check_made_from

        check_made_from(data, options.mocap, config)
    shared: dict[str, object] = vars(options) | {"backend": "learned", "start": None, "seeds": None, "sweep": []}
    for stage, paths in (
        (dataset, {"output": data}),
        (dynamics, {"output": model, "data": data}),
        (policy, {"output": options.output / "policy", "data": data, "dynamics": model}),
    ):
        if stage is not dataset or not data.exists():
            stage(Namespace(**shared | paths | {"config": files[stage.__name__]}))


def generator(options: Namespace) -> None:
    """Train the GAN that repairs the warped layers: for everyone, or with --video for one person."""
    if options.video and options.data:
        raise InputError("--video cannot be combined with --data. Give one of them.")
    configs, sharding = _begin(options, "generator", GeneratorConfig, PERSONAL if options.video else None)
    from jaxanim.data import sources
    from jaxanim.data.pairs import load_pairs
    from jaxanim.picture.generator import Generator
    from jaxanim.train.generator.training import MEMORY_SETTINGS, generator_training

    fresh = options.start == "none" or not (options.start or options.video)
    start = None if fresh else Generator.load(options.start)
    plate = None
    if options.video:
        train, validation, plate = sources.personal_pairs(options.video)
    else:
        train, validation = load_pairs(options.data) if options.data else sources.general_pairs([], [], 8, 0)
    _run(
        options,
        configs,
        lambda group: generator_training(group[0], train, validation, sharding, start, plate),
        MEMORY_SETTINGS,
    )


def hands(options: Namespace) -> None:
    """Train the GAN that draws hands."""
    configs, sharding = _begin(options, "hands", HandsConfig)
    from jaxanim.data.hands.sources import hand_crops
    from jaxanim.train.generator.hands import MEMORY_SETTINGS, hands_training

    crops = cache(partial(hand_crops, options.data))
    _run(options, configs, lambda group: hands_training(group[0], *crops(group[0].renders), sharding), MEMORY_SETTINGS)


def train_parser(options: Namespace) -> None:
    """Train the decoder that tells which part of a person each pixel shows."""
    configs, sharding = _begin(options, "parser", ParserConfig)
    from jaxanim.data.labelled import labelled_photos
    from jaxanim.train.parser.training import MEMORY_SETTINGS, parser_training

    photos = labelled_photos(options.data) if options.data else []
    _run(options, configs, lambda group: parser_training(group[0], photos, sharding), MEMORY_SETTINGS)
