"""What several commands share."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace, _ArgumentGroup, _SubParsersAction
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from jaxanim.config import Settings
from jaxanim.formats.files import staged
from jaxanim.formats.paths import Kind, Output, check_paths
from jaxanim.formats.validation import Strict

if TYPE_CHECKING:
    from jaxanim.algorithm import Models
    from jaxanim.runtime.sharding import Sharding

Commands = _SubParsersAction
_SETTING = "setting:"


def add_command(commands: Commands, name: str, run: Callable[[Namespace], int | None]) -> ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.add_argument(
        "--device", choices=("cpu", "gpu", "tpu"), help="fail if it is absent (default: the best found)"
    )
    parser.add_argument("--devices", type=int, metavar="N", help="how many (default: all; of a CPU, one for each core)")
    parser.set_defaults(run=run, coordinator=None, hosts=None, rank=None)
    return parser


def check_options(options: Namespace, reads: Iterable[Path] = (), **writes: Kind) -> None:
    """Every command's first step. `writes` names the options that are outputs, in the order of writing.

    Every other path among the options is an input, and so is each of `reads`.
    """
    given = {name: value for name, value in vars(options).items() if value and name not in writes}
    values = [item for value in given.values() for item in (value if isinstance(value, list) else [value])]
    inputs = [*reads, *(value for value in values if isinstance(value, Path))]
    inputs += [Path(given[name]) for name in ("generator", "start") if given.get(name, "none") != "none"]
    if given.keys() & {"mocap", "follow"}:
        from jaxanim.formats.mocap import companions, find_recordings

        clips = find_recordings(options.mocap) if "mocap" in given else [options.follow]
        inputs += [file for clip in clips for file in (clip, *companions(clip)) if file.exists()]
    named = ((getattr(options, name), f"--{name}".replace("_", "-"), kind) for name, kind in writes.items())
    check_paths(inputs, [Output(path, flag, kind) for path, flag, kind in named if path])


def add_hosts(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("several hosts", "Run the same command on each, with its own --rank.")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where host 0 listens")
    group.add_argument("--hosts", type=int, metavar="N")
    group.add_argument("--rank", type=int, metavar="K", help="from 0")


def start_device(options: Namespace, every_host: bool = False) -> "Sharding":
    from jaxanim.runtime import devices
    from jaxanim.runtime.cache import keep_compiled_programs
    from jaxanim.runtime.sharding import Sharding

    given = options.coordinator, options.hosts, options.rank
    cluster = devices.Cluster(given[0] or "", given[1] or 0, -1 if given[2] is None else given[2])
    devices.use_device(options.device, options.devices, cluster if given != (None,) * 3 else None)
    keep_compiled_programs()
    sharding = Sharding.of(options.devices, every_host)
    several = f", as {sharding.size} devices" if sharding.size > 1 else ""
    print(f"Device: {devices.describe_device()}{several}", file=sys.stderr)
    return sharding


def add_body(parser: ArgumentParser) -> None:
    parser.add_argument("--body", choices=("upper", "full"), help="default: that of the weights or data, or upper")


def add_models(parser: ArgumentParser, generator: bool = True) -> None:
    parser.add_argument("--policy", type=Path, metavar="DIR", help="another policy; it brings its dynamics model")
    parser.add_argument(
        "--dynamics",
        type=Path,
        metavar="DIR",
        help="refused unless the policy was trained in it or on the simulator",
    )
    add_body(parser)
    if generator:
        parser.add_argument(
            "--generator",
            metavar="DIR|none",
            help="one from `train generator` or `train hands`; none draws hands as lit capsules",
        )


def add_parser(parser: ArgumentParser) -> None:
    parser.add_argument("--parser", type=Path, metavar="DIR", help="another parser, from `jaxanim train parser`")


def load_models(options: Namespace) -> "Models":
    from jaxanim.algorithm import Models

    return Models.load(options.policy, options.generator, options.dynamics, options.body)


def add_flags(parser: ArgumentParser | _ArgumentGroup, model: type[Strict], prefix: str = "") -> None:
    """One for each field. The class parses and checks the values."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, Strict):
            add_flags(parser, type(field.default), f"{name}.")
            continue
        text, form = field.description or "", {"action": "store_true"}
        if field.default is not False:
            text, form = text + f" (default: {field.default})" * (field.default is not None), {"metavar": "VALUE"}
        flag, text = f"--{prefix}{name}".replace("_", "-"), text.replace("%", "%%")
        parser.add_argument(flag, dest=_SETTING + prefix + name, default=SUPPRESS, help=text, **cast(Any, form))


def given_flags(options: Namespace) -> dict[str, Any]:
    """Of those from `add_flags`, by their fields' names."""
    return {name.removeprefix(_SETTING): value for name, value in vars(options).items() if name.startswith(_SETTING)}


def add_settings(parser: ArgumentParser, config: type[Settings]) -> None:
    group = parser.add_argument_group("settings")
    group.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of settings; flags override it")
    add_flags(group, config)


def read_settings[Config: Settings](options: Namespace, config: type[Config], base: Config | None = None) -> Config:
    return config.load(options.config, given_flags(options), base)


def write_json(path: Path | None, values: dict[str, Any]) -> None:
    if path:
        with staged(path) as draft:
            draft.write_text(json.dumps(values, indent=1) + "\n")
