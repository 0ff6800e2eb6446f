"""Training the generator against one patch discriminator, on crops of cached pairs."""

from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, UInt8

from jaxanim.arrays import AnyArray, total
from jaxanim.config import GeneratorConfig
from jaxanim.fleet import Fleet
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.picture.generator import CHANNELS, SIDE, Generator, PatchDiscriminator, UNet, licence
from jaxanim.train.lpips import LPIPS
from jaxanim.train.optimise import descend
from jaxanim.train.pairs import Pairs
from jaxanim.train.run import Metrics, Training

_ADAM = optax.scale_by_adam(b1=0.5, b2=0.99)
MEMORY_SETTINGS = ("batch", "patch")
_AVERAGING = 0.01
"""The shipped weights are a running mean of the trained ones, which a GAN keeps shaking."""
_VALIDATION_CROPS = 32
_VALIDATE_EVERY = 10
Crops = Float[AnyArray, "crop side side 11"]


class Run(struct.PyTreeNode):
    generator: Generator
    averaged: Generator
    discriminator: dict[str, Any]
    optimisers: tuple[optax.OptState, optax.OptState]


def crops(
    rng: np.random.Generator, pairs: UInt8[np.ndarray, "_ 256 256 11"], count: int, side: int, vary: bool
) -> Crops:
    """Crops about pixels that the generator may paint. `vary` mirrors and recolours them: the people are few."""
    batch = []
    for pair in (pairs[index] for index in rng.integers(len(pairs), size=count)):
        centre = rng.choice(np.argwhere(pair[..., CHANNELS - 2 : CHANNELS].any(axis=-1))) + rng.integers(
            -side // 4, side // 4, 2
        )
        top, left = np.clip(centre - side // 2, 0, SIDE - side)
        crop = pair[top : top + side, left : left + side] / np.float32(255)
        if vary:
            order = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
            gamma, gain = np.exp(rng.normal(-0.1, 0.25) + rng.normal(0, 0.06, 3)), rng.uniform(0.8, 1.3)
            for first in (0, CHANNELS):
                crop[..., first : first + 3] = np.minimum(gain * crop[..., first + order] ** gamma, 1)
            crop = crop[:, :: rng.choice([1, -1])]
        batch.append(crop)
    return np.stack(batch)


def _painted(generator: Generator, given: AnyArray) -> Array:
    return generator(given) + given[..., :3]


def _likeness(lpips: LPIPS | None, picture: Array, real: AnyArray, count: int) -> Metrics:
    terms = {"pixel": jnp.abs(picture - real).mean()}
    if lpips is not None:
        terms["perceptual"] = lpips.between(lpips.features(picture[:count]), lpips.features(real[:count])).mean()
    return terms


@partial(jax.jit, static_argnames="config")
def update(
    config: GeneratorConfig, run: Run, lpips: LPIPS | None, batch: Crops, decay: float | Array
) -> tuple[Run, Metrics]:
    """One step of each network. It is not scanned: on a CPU, convolutions' gradients are 16 times slower in a scan."""
    given, real = batch[..., :CHANNELS], batch[..., CHANNELS:]
    # The judge sees the real picture only where the generator could have changed it.
    fair = given[..., :3] + licence(given) * (real - given[..., :3])

    def judge(params: optax.Params, picture: AnyArray) -> list[Array]:
        return cast(list, PatchDiscriminator(config.width).apply({"params": params}, given, picture))

    def generator_loss(params: optax.Params) -> tuple[Array, tuple[Metrics, Array]]:
        picture = _painted(run.generator.replace(params=params), given)
        *features, verdict = judge(run.discriminator, picture)
        gaps = [
            jnp.abs(own - other).mean() for own, other in zip(features, judge(run.discriminator, fair), strict=False)
        ]
        terms = _likeness(lpips, picture, real, config.perceptual_batch)
        terms |= {"adversarial": jnp.mean((verdict - 1) ** 2), "matching": sum(gaps) / len(gaps)}
        return total(getattr(config, name) * value for name, value in terms.items()), (terms, picture)

    gradient, (terms, picture) = jax.grad(generator_loss, has_aux=True)(run.generator.params)

    def discriminator_loss(params: optax.Params) -> Array:
        return jnp.mean((judge(params, fair)[-1] - 1) ** 2 + judge(params, picture)[-1] ** 2)

    terms["discriminator"], judge_gradient = jax.value_and_grad(discriminator_loss)(run.discriminator)
    params, first = descend(_ADAM, gradient, run.optimisers[0], run.generator.params, decay * config.learning_rate)
    judging, second = descend(
        _ADAM, judge_gradient, run.optimisers[1], run.discriminator, decay * config.discriminator_rate
    )
    averaged = run.averaged.replace(params=optax.incremental_update(params, run.averaged.params, _AVERAGING))
    run = Run(run.generator.replace(params=params), averaged, judging, (first, second))
    return run, {f"loss/{name}": value for name, value in terms.items()}


@jax.jit
def _validate(generator: Generator | None, lpips: LPIPS | None, batch: Crops) -> Metrics:
    given = jnp.asarray(batch[..., :CHANNELS])
    picture = given[..., :3] if generator is None else _painted(generator, given)
    return _likeness(lpips, picture, batch[..., CHANNELS:], len(batch))


@partial(jax.jit, static_argnames="config")
def untrained(config: GeneratorConfig) -> Run:
    keys, blank = jax.random.split(jax.random.key(config.seed)), jnp.zeros((1, 32, 32, CHANNELS))
    generator = Generator(UNet(config.width), UNet(config.width).init(keys[0], blank)["params"])
    judging = PatchDiscriminator(config.width).init(keys[1], blank, blank[..., :3])["params"]
    return Run(generator, generator, judging, (_ADAM.init(generator.params), _ADAM.init(judging)))


def generator_training(config: GeneratorConfig, pairs: Pairs, fleet: Fleet) -> Training[Run]:
    lpips = LPIPS.load(blocks=3) if config.perceptual else None
    held_out = crops(np.random.default_rng(0), pairs.validation, _VALIDATION_CROPS, config.patch, vary=False)
    layers_alone = _validate(None, lpips, held_out)

    def iterate(run: Run, step: int) -> tuple[Run, Metrics]:
        rng, logs = np.random.default_rng((config.seed, step)), []
        for _ in range(config.updates):
            batch = crops(rng, pairs.train, config.batch, config.patch, vary=True)
            run, terms = update(config, run, lpips, batch, min(2 * (1 - step / config.iterations), 1.0))
            logs.append(terms)
        metrics = {name: np.mean([terms[name] for terms in logs]) for name in logs[0]}
        if (step + 1) % _VALIDATE_EVERY == 0 or step + 1 == config.iterations:
            for name, value in _validate(run.averaged, lpips, held_out).items():
                metrics[f"validation/{name}_over_layers"] = value / layers_alone[name]
        return run, metrics

    return Training(
        labels=[
            {
                "kind": "generator",
                "config": config.model_dump(),
                "dataset": fingerprint({"pairs": pairs.validation}),
            }
        ],
        fleet=fleet,
        state=untrained(config),
        steps=config.iterations,
        iterate=iterate,
        weights=lambda run: {"params": run.averaged.params},
        headline=(
            "loss/pixel",
            "loss/discriminator",
            "validation/pixel_over_layers",
            "validation/perceptual_over_layers",
        ),
    )
