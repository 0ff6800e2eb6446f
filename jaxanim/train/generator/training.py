"""Training the generator against its discriminators, on crops of cached pairs."""

from functools import partial
from pathlib import Path
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, UInt8

from jaxanim.arrays import AnyArray, total
from jaxanim.config import GeneratorConfig
from jaxanim.data.pairs import Pairs
from jaxanim.errors import InputError
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.formats.files import staged
from jaxanim.formats.photo import write_png
from jaxanim.picture.generator import CHANNELS, DRAWING, Generator, UNet, widened
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.generator.adversarial import Run, contest, decay
from jaxanim.train.generator.crops import Crops
from jaxanim.train.generator.discriminators import FACE, Discriminators
from jaxanim.train.run import Metrics, Training
from jaxanim.train.run_folder import restored

MEMORY_SETTINGS = ("batch", "patch")
_VALIDATE_EVERY = 10
_SAMPLES = 6
Stored = UInt8[AnyArray, "pair 256 256 15"]


def frames_of(config: GeneratorConfig) -> int:
    return 2 if config.temporal else 1


def _discriminators(config: GeneratorConfig) -> Discriminators:
    return Discriminators(config.judge_width, jnp.dtype(config.precision), config.face > 0)


def _painted(generator: Generator, crops: AnyArray) -> Array:
    return generator(crops[..., :CHANNELS]) + crops[..., :3]


def _likeness(lpips: LPIPS | None, pictures: Array, real: Array, count: int) -> Metrics:
    """The perceptual term is of the last `count` clips' first frames."""
    terms = {"pixel": jnp.abs(pictures - real).mean()}
    if lpips is not None:
        terms["perceptual"] = lpips.between(*(lpips.features(batch[-count:, 0]) for batch in (pictures, real))).mean()
    return terms


@partial(jax.jit, static_argnums=(0, 1))
def update(
    config: GeneratorConfig,
    sharding: Sharding,
    run: Run,
    lpips: LPIPS | None,
    stored: Stored,
    crops: Crops,
    share: AnyArray,
) -> tuple[Run, Metrics]:
    """One step of each network. It is not scanned: on a CPU, convolutions' gradients are 16 times slower in a scan."""
    batch = sharding.split(crops.replace(places=sharding.split(crops.places)).cut(stored))
    real, shares = batch[..., CHANNELS:], {"temporal": config.temporal, "face": config.face}

    def discriminate(params: optax.Params, pictures: Array) -> dict[str, list[Array]]:
        return cast(
            dict, _discriminators(config).apply({"params": params}, pictures, batch[..., DRAWING], crops.face_corners)
        )

    def losses(generator_params: optax.Params, discriminator_params: optax.Params) -> tuple[Array, Metrics]:
        pictures = _painted(run.generator.replace(params=generator_params), batch)
        terms, judges = contest(discriminate, discriminator_params, pictures, real, shares)
        terms |= _likeness(lpips, pictures, real, config.perceptual_batch)
        loss = total(getattr(config, name) * value for name, value in terms.items())
        return loss + total(judges.values()), terms | judges

    gradients, terms = jax.grad(losses, (0, 1), has_aux=True)(run.generator.params, run.discriminators)
    run = run.stepped(gradients, share * config.learning_rate, share * config.discriminator_rate)
    return sharding.whole((run, {f"loss/{name}": value for name, value in terms.items()}))


@jax.jit
def _validate(generator: Generator | None, lpips: LPIPS | None, stored: Stored, crops: Crops) -> Metrics:
    batch = crops.cut(stored)
    pictures = batch[..., :3] if generator is None else _painted(generator, batch)
    return _likeness(lpips, pictures, batch[..., CHANNELS:], len(batch))


@jax.jit
def _sheet(generator: Generator, stored: Stored) -> UInt8[Array, "height width 3"]:
    """A row each for the layers, the generator's pictures and the real ones."""
    pairs = jnp.asarray(stored) / 255
    rows = [jnp.hstack(list(batch)) for batch in (pairs[..., :3], _painted(generator, pairs), pairs[..., CHANNELS:])]
    return jnp.round(255 * jnp.vstack(rows).clip(0, 1)).astype(jnp.uint8)


@partial(jax.jit, static_argnums=0)
def untrained(config: GeneratorConfig, start: dict[str, Any] | None = None) -> Run:
    keys, network = jax.random.split(jax.random.key(config.seed)), UNet(config.width, jnp.dtype(config.precision))
    blank = jnp.zeros((1, frames_of(config), FACE, FACE, CHANNELS))
    generator = Generator(network, start or network.init(keys[0], blank)["params"], config.paints, config.sees)
    discriminators = _discriminators(config).init(keys[1], blank[..., :3], blank[..., :3], jnp.zeros((1, 2), int))[
        "params"
    ]
    return Run.of(generator, discriminators, config.optimiser)


def generator_training(
    config: GeneratorConfig,
    train: Pairs,
    validation: Pairs,
    sharding: Sharding,
    start: Generator | None = None,
    plate: np.ndarray | None = None,
) -> Training[Run]:
    """`start` is a generator to fine-tune. `plate` is the background of the person's video, to keep with it."""
    if start and start.network.width != config.width:
        raise InputError(f"The generator to start from has width {start.network.width}. Set --width to that.")
    lpips = sharding.put(LPIPS.load(config.perceptual_blocks, config.precision)) if config.perceptual else None
    stored, unseen = sharding.put((np.asarray(train.pictures), np.asarray(validation.pictures)))
    held_out = Crops.choose(np.random.default_rng(0), validation, 4 * config.batch, 1, config.patch, vary=0)
    layers_alone = _validate(None, lpips, unseen, held_out)

    def iterate(run: Run, step: int) -> tuple[Run, Metrics]:
        rng, logs = np.random.default_rng((config.seed, step)), []
        for number in range(config.updates):
            crops = Crops.choose(rng, train, config.batch, frames_of(config), config.patch, config.variety)
            share = decay(step, config.iterations, step * config.updates + number)
            run, terms = update(config, sharding, run, lpips, stored, crops, share)
            logs.append(terms)
        metrics = jax.tree.map(lambda *values: np.mean(values), *jax.device_get(logs[::-4]))
        if (step + 1) % _VALIDATE_EVERY == 0 or step + 1 == config.iterations:
            for name, value in _validate(run.averaged, lpips, unseen, held_out).items():
                metrics[f"validation/{name}_over_layers"] = np.asarray(value) / np.asarray(layers_alone[name])
        return run, metrics

    def illustrate(run: Run, folder: Path, step: int) -> None:
        shown = validation.pictures[np.linspace(0, len(validation.pictures) - 1, _SAMPLES).astype(int)]
        with staged(folder / "samples" / f"{step:08d}.png") as draft:
            write_png(draft, np.asarray(_sheet(run.averaged, shown)))

    label = {"kind": "generator", "config": config.model_dump(), "dataset": fingerprint({"spots": train.spots})}
    return Training(
        labels=[label | {"start": start and fingerprint({"params": start.params})}],
        state=untrained(config, start and start.params),
        steps=config.iterations,
        iterate=iterate,
        weights=lambda run: {"params": run.averaged.params} | ({} if plate is None else {"plate": plate}),
        revive=lambda run, checkpoint: jax.tree.map(widened, restored(run, checkpoint)),
        headline=("loss/pixel", "loss/perceptual", "validation/pixel_over_layers", "validation/perceptual_over_layers"),
        sharding=sharding,
        illustrate=illustrate,
    )
