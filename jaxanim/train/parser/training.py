"""Training the parser's decoder on labelled photos and synthetic people."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from jaxanim.arrays import AnyArray, stack, total
from jaxanim.config import ParserConfig
from jaxanim.data.labelled import LabelledPhoto
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.rig.parse.decoder import Decoder, Kind
from jaxanim.runtime import console
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import descend
from jaxanim.train.parser import examples, targets
from jaxanim.train.parser.examples import Example, Patches
from jaxanim.train.run import Metrics, Training

MEMORY_SETTINGS = ("batch", "patch")
_ADAMW = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99), optax.add_decayed_weights(0.1))
_WARM_UP_UPDATES = 60
_SIDE_WEIGHT, _SCARCE_WEIGHT = 0.3, 1.5
"""Of the losses for skin and for anyone; and of pixels that are surely arm, hair or something carried."""
_VALIDATE_EVERY = 10
_SCORED = (Kind.ARM, Kind.HAIR, Kind.CARRIED)


class Run(struct.PyTreeNode):
    params: dict[str, Any]
    optimiser: optax.OptState


def _logits(config: ParserConfig, params: optax.Params, patches: Patches) -> Array:
    return cast(Array, Decoder(config.width).apply({"params": params}, patches.tokens, patches.guides))


def _losses(logits: Array, target: AnyArray) -> Metrics:
    """A pixel's likelihood is that of all the classes that its label allows."""
    bits, *answers = jnp.moveaxis(target, -1, 0)
    planes = jnp.moveaxis(logits, -1, 0)  # XLA is slow over a short last axis
    kinds = planes[: len(Kind)]
    odds = jnp.exp(kinds - jax.lax.stop_gradient(kinds.max(axis=0, keepdims=True)))
    likelihood = total(odds[kind] * (bits >> kind & 1) for kind in Kind) / total(odds)
    scarce = (bits == targets.ARM) | (bits == targets.HAIR) | (bits == targets.CARRIED)
    terms = {"loss/parts": -jnp.mean(jnp.where(scarce, _SCARCE_WEIGHT, 1) * jnp.log(likelihood + 1e-6))}
    for name, plane, answer in zip(("skin", "anyone"), planes[len(Kind) :], answers, strict=True):
        errors = optax.sigmoid_binary_cross_entropy(plane, answer == targets.YES) * (answer != targets.MAYBE)
        terms[f"loss/{name}"] = _SIDE_WEIGHT * errors.mean()
    return terms


@partial(jax.jit, static_argnums=(0, 1))
def update(
    config: ParserConfig, sharding: Sharding, run: Run, patches: Patches, key: PRNGKeyArray, rate: AnyArray
) -> tuple[Run, Metrics]:
    """It is not scanned: on a CPU, convolutions' gradients are 16 times slower in a scan."""
    count, *_, features = patches.tokens.shape
    kept = jax.random.bernoulli(key, 1 - config.dropout, (count, 1, 1, features)) / (1 - config.dropout)

    def gradients(params: optax.Params, share: Patches) -> tuple[tuple, None]:
        def loss(params: optax.Params) -> tuple[Array, Metrics]:
            terms = _losses(_logits(config, params, share), share.target)
            return total(terms.values()), terms

        return jax.grad(loss, has_aux=True)(params), None

    (gradient, terms), _ = sharding.map(gradients, run.params, patches.replace(tokens=patches.tokens * kept))
    return sharding.whole((Run(*descend(_ADAMW, gradient, run.optimiser, run.params, rate)), terms))


def _validate(config: ParserConfig, params: optax.Params, held_out: Sequence[Example]) -> Metrics:
    """Each class's IoU, over the pixels whose label is sure either way."""
    counts = np.zeros((len(_SCORED), 2))
    for example in held_out:
        found = np.asarray(_predict(config, params, stack([example.whole])))[0]
        bits = np.asarray(example.whole.target[..., 0])
        for row, kind in zip(counts, _SCORED, strict=True):
            if (example.source == "bodies") == (kind == Kind.ARM):
                right, wrong = bits == 1 << kind, bits & 1 << kind == 0
                row += (right & (found == kind)).sum(), (right | wrong & (found == kind)).sum()
    return {
        f"validation/{kind.name.lower()}_iou": both / max(either, 1)
        for kind, (both, either) in zip(_SCORED, counts, strict=True)
    }


@partial(jax.jit, static_argnums=0)
def _predict(config: ParserConfig, params: optax.Params, patches: Patches) -> Array:
    return _logits(config, params, patches)[..., : len(Kind)].argmax(axis=-1)


def _examples(photos: Sequence[LabelledPhoto], split: str) -> list[Example]:
    chosen = [photo for photo in photos if photo.split == split]
    return list(filter(None, map(examples.from_photo, console.track(chosen, f"Reading the {split} photos"))))


def parser_training(config: ParserConfig, photos: Sequence[LabelledPhoto], sharding: Sharding) -> Training[Run]:
    train = _examples(photos, "train") + [*map(examples.synthetic, console.track(range(config.synthetic), "Rendering"))]
    if not train:
        raise InputError("There is nothing to train on. Give --data, or raise --synthetic.")
    held_out, key = _examples(photos, "validation"), jax.random.key(config.seed)
    first = stack([train[0].patch(np.random.default_rng(0), config.patch)])
    params = jax.jit(Decoder(config.width).init)(key, first.tokens, first.guides)["params"]

    def iterate(run: Run, step: int) -> tuple[Run, Metrics]:
        rng, logs = np.random.default_rng((config.seed, step)), []
        for number in range(step * config.updates, (step + 1) * config.updates):
            share = min((number + 1) / _WARM_UP_UPDATES, 1.5 * (1 - number / (config.iterations * config.updates)), 1)
            patches, rate = (
                examples.batch(rng, train, config.batch, config.patch),
                np.float32(share * config.learning_rate),
            )
            jax.block_until_ready(run)  # or batches pile up ahead of the devices
            run, terms = update(config, sharding, run, patches, jax.random.fold_in(key, number), np.array(rate))
            logs.append(terms)
        metrics = jax.tree.map(lambda *values: np.mean(values), *jax.device_get(logs))
        if held_out and ((step + 1) % _VALIDATE_EVERY == 0 or step + 1 == config.iterations):
            metrics |= _validate(config, jax.device_get(run.params), held_out)
        return run, metrics

    label = {
        "kind": "parser",
        "config": config.model_dump(),
        "dataset": fingerprint({"spots": [example.spots for example in train]}),
        "photos": [photo.name for photo in photos if photo.split == "train"],
    }
    headline = ("loss/parts", *(f"validation/{kind.name.lower()}_iou" for kind in _SCORED))
    state = Run(params, _ADAMW.init(params))
    return Training([label], state, config.iterations, iterate, lambda run: {"params": run.params}, headline, sharding)
