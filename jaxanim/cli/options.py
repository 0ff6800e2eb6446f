"""What several commands share."""

import json
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jaxanim.config import Settings
from jaxanim.formats.files import staged

Config = TypeVar("Config", bound=Settings)
Commands = _SubParsersAction
_SETTING = "setting:"


def add_command(commands: Commands, name: str, run: Callable[[Namespace], int | None]) -> ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.add_argument(
        "--device", choices=("cpu", "gpu", "tpu"), help="fail if it is absent (default: the best found)"
    )
    parser.set_defaults(run=run)
    return parser


def start_device(options: Namespace) -> None:
    from jaxanim import devices

    devices.use_device(options.device)
    devices.keep_compiled_programs()
    print(f"Device: {devices.describe_device()}", file=sys.stderr)


def add_models(parser: ArgumentParser, generator: bool = True) -> None:
    parser.add_argument("--policy", type=Path, metavar="DIR", help="another policy; it brings its dynamics model")
    parser.add_argument(
        "--dynamics",
        type=Path,
        metavar="DIR",
        help="refused unless the policy was trained in it or on the simulator",
    )
    if generator:
        parser.add_argument("--generator", metavar="DIR|none", help="another generator, or the warped layers alone")


def add_settings(parser: ArgumentParser, config: type[Settings]) -> None:
    """`--config`, and a flag for each setting. The class parses and checks the values."""
    group = parser.add_argument_group("settings")
    group.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of settings; flags override it")

    def add(settings: type[Settings], prefix: str) -> None:
        for name, field in settings.model_fields.items():
            if isinstance(field.default, Settings):
                add(type(field.default), f"{name}.")
            else:
                text = f"{field.description or ''} (default: {field.default})".replace("%", "%%")
                flag = f"--{prefix}{name}".replace("_", "-")
                group.add_argument(flag, dest=_SETTING + prefix + name, default=SUPPRESS, metavar="VALUE", help=text)

    add(config, "")


def read_settings(options: Namespace, config: type[Config]) -> Config:
    given = {name.removeprefix(_SETTING): value for name, value in vars(options).items() if name.startswith(_SETTING)}
    return config.load(options.config, given)


def write_json(path: Path | None, values: dict[str, Any]) -> None:
    if path:
        with staged(path) as draft:
            draft.write_text(json.dumps(values, indent=1) + "\n")
