"""Keeping traced programs between runs. JAX's cache skips compiling, but tracing takes a quarter of a short run."""

import hashlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import flax
import jax
import numpy as np

from jaxanim.devices import on_cpu
from jaxanim.formats.downloads import cache_folder
from jaxanim.formats.files import staged


def storable(*nodes: Any) -> None:
    """Lets kept programs return these pytree classes, which must have no static fields."""
    for node in nodes:
        jax.export.register_pytree_node_serialization(
            node, serialized_name=node.__qualname__, serialize_auxdata=lambda _: b"", deserialize_auxdata=lambda _: ()
        )


@cache
def _source() -> str:
    """Changes with any code that a trace runs."""
    digest = hashlib.sha256(f"{jax.__version__} {flax.__version__}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _program(function: Callable, static: tuple, tree: Any, shapes: tuple) -> Callable:
    settings = jax.config.values["jax_default_matmul_precision"], jax.config.values["jax_enable_x64"]
    key = repr((_source(), function.__name__, static, str(tree), shapes, settings))
    path = cache_folder("traced") / hashlib.sha256(key.encode()).hexdigest()
    if not path.exists():
        flat = jax.jit(lambda *leaves: function(*static, *jax.tree.unflatten(tree, leaves)))
        exported = jax.export.export(flat)(*(jax.ShapeDtypeStruct(*own) for own in shapes))
        with staged(path) as draft:
            draft.write_bytes(exported.serialize())
    return jax.jit(jax.export.deserialize(bytearray(path.read_bytes())).call)


def kept(function: Callable, statics: int = 0) -> Callable:
    """As `jax.jit` with the first `statics` arguments static, for calls from the host."""
    plain, programs = jax.jit(function, static_argnums=range(statics)), dict[tuple, Callable]()

    @wraps(function)
    def call(*arguments: object) -> Any:
        if not (on_cpu() and jax.config.values["jax_enable_compilation_cache"]):
            return plain(*arguments)
        leaves, tree = jax.tree.flatten(arguments[statics:])
        key = arguments[:statics], tree, tuple((np.shape(leaf), jax.dtypes.result_type(leaf)) for leaf in leaves)
        if key not in programs:
            programs[key] = _program(function, *key)
        return programs[key](*leaves)

    return call
