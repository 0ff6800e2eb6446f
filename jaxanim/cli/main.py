"""Parsing and dispatch. Commands import JAX only when they run, so `--help` is instant."""

import argparse
import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from jaxanim import __version__
from jaxanim.cli import animate, measure, pages, train
from jaxanim.errors import BenchError, InputError, TrainingError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:].rstrip('.')}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    parser = Parser(prog="jaxanim", description="One photo of a person in; a physically plausible video out.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (animate, pages, train, measure):
        module.add_commands(commands)
    return parser


def _joined(arguments: Sequence[str]) -> list[str]:
    """argparse takes `-20,150` for a flag, so such a value is attached to the option before it."""
    joined: list[str] = []
    for word in arguments:
        if joined and re.match(r"-\.?\d", word) and re.fullmatch(r"--[\w.-]+", joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that two runs can share a GPU
    gc.set_threshold(50_000)  # importing and tracing make millions of objects that live on
    atexit.register(gc.freeze)  # nor need they be searched once more on the way out
    try:
        options = build_parser().parse_args(_joined(sys.argv[1:] if arguments is None else arguments))
        return options.run(options) or 0
    except (InputError, TrainingError, BenchError, OSError) as error:
        print(f"jaxanim: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("jaxanim: interrupted", file=sys.stderr)
        return 130
