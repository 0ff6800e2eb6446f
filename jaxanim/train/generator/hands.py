"""Training the hand generator against a discriminator, on real crops and renders laid over random backgrounds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, UInt8

from jaxanim.arrays import AnyArray, settled, singles, stack, total
from jaxanim.config import HandsConfig
from jaxanim.data.hands.crop import HandCrop
from jaxanim.errors import InputError
from jaxanim.evaluate.lpips import LPIPS
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.formats.files import staged
from jaxanim.formats.photo import write_png
from jaxanim.picture.capsules import GUIDES, SPRITE, Sprite, cuffed, guides, is_forearm, lit_capsules, softened
from jaxanim.picture.hand_generator import HandGenerator, HandNet
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.generator.adversarial import Run, contest, decay
from jaxanim.train.generator.discriminators import PatchDiscriminator
from jaxanim.train.run import Metrics, Training

MEMORY_SETTINGS = ("batch",)
_HELD_OUT, _VALIDATED, _VALIDATE_EVERY = 20, 16, 10
"""One file or group of renders in so many; how many of their crops are scored; and how often."""
_PERCEPTUAL_SIDE = 64
_GAIN, _TINT, _BRIGHTEST = 0.2, 0.06, 0.95
_BACKGROUND_CELLS = 4


class Batch(struct.PyTreeNode):
    crops: HandCrop
    gain: Float[AnyArray, "hand 3"]
    background: Float[AnyArray, "hand 3 cell cell"]
    is_real: Bool[AnyArray, "hand"]

    @classmethod
    def choose(cls, rng: np.random.Generator, real: list, rendered: list, count: int, share: float) -> "Batch":
        is_real = (rng.random(count) >= share if real and rendered else np.full(count, bool(real))).tolist()
        crops = stack([kind[rng.integers(len(kind))] for kind in (real if flag else rendered for flag in is_real)])
        gain = np.exp(rng.normal(0, _GAIN, (count, 1)) + rng.normal(0, _TINT, (count, 3)))
        gain *= np.minimum(_BRIGHTEST / (gain * crops.skin.tone).max(axis=1, keepdims=True), 1)
        cells = (count, 3, _BACKGROUND_CELLS, _BACKGROUND_CELLS)
        background = rng.random((count, 1, 1, 1)) + rng.normal(0, 0.1, (count, 3, 1, 1)) + rng.normal(0, 0.04, cells)
        return cls(crops, singles(gain), singles(background.clip(0, 1)), np.array(is_real))


def _pictures(generator: HandGenerator | None, batch: Batch) -> tuple[Array, Array, Array]:
    """What is drawn and what is true, as colour and opacity in the last axis; and the guides."""
    crops, skin = batch.crops, batch.crops.skin
    seen, tone = settled(jax.vmap(guides)(crops.points, crops.forearm, skin.light)), batch.gain * skin.tone
    drawn = generator(seen, tone) if generator else jax.vmap(lit_capsules)(seen, tone)
    colour = jnp.minimum(jnp.moveaxis(crops.picture, -1, 1) * batch.gain[..., None, None] / 255, 1)
    true = jnp.concatenate([colour, jnp.ones_like(colour[:, :1])], axis=1) * crops.opacity[:, None] / 255
    behind = jax.image.resize(batch.background, colour.shape, "linear")
    # A real forearm may be in a sleeve, or beyond the photo.
    known = ~(jax.vmap(is_forearm)(seen) & batch.is_real[:, None, None])[:, None]

    def laid(sprites: Sprite) -> Array:
        sprites = jax.vmap(cuffed)(sprites, crops.points, crops.forearm, seen) * known
        planes = jnp.concatenate([sprites[:, :3] + (1 - sprites[:, 3:]) * behind, sprites[:, 3:]], axis=1)
        return settled(jnp.moveaxis(planes, 1, -1))

    return laid(jax.vmap(softened)(drawn, skin.pixel)), laid(true), jnp.moveaxis(seen[:, :2], 1, -1)


def _likeness(lpips: LPIPS | None, drawn: Array, true: Array, count: int) -> Metrics:
    terms = {"pixel": jnp.abs(drawn - true).mean()}
    if lpips is not None:
        shape = (min(count, len(drawn)), _PERCEPTUAL_SIDE, _PERCEPTUAL_SIDE, 3)
        both = (lpips.features(jax.image.resize(each[:count, ..., :3], shape, "linear")) for each in (drawn, true))
        terms["perceptual"] = lpips.between(*both).mean()
    return terms


@partial(jax.jit, static_argnums=(0, 1))
def update(
    config: HandsConfig, sharding: Sharding, run: Run, lpips: LPIPS | None, batch: Batch, share: AnyArray
) -> tuple[Run, Metrics]:
    """It is not scanned: on a CPU, convolutions' gradients are 16 times slower in a scan."""

    def gradients(common: tuple[Run, LPIPS | None], part: Batch) -> tuple[tuple, None]:
        run, lpips = common

        def losses(generator_params: optax.Params, discriminator_params: optax.Params) -> tuple[Array, Metrics]:
            drawn, true, outline = _pictures(run.generator.replace(params=generator_params), part)

            def discriminate(params: optax.Params, pictures: Array) -> dict[str, list[Array]]:
                shown = jnp.concatenate([pictures[..., :3], outline + 0.5], axis=-1)
                return {"hand": cast(list, _discriminator(config).apply({"params": params}, shown))}

            terms, judges = contest(discriminate, discriminator_params, drawn, true, {})
            terms |= _likeness(lpips, drawn, true, max(config.perceptual_batch * len(drawn) // config.batch, 1))
            loss = total(getattr(config, name) * value for name, value in terms.items())
            return loss + total(judges.values()), terms | judges

        return jax.grad(losses, (0, 1), has_aux=True)(run.generator.params, run.discriminators), None

    (both, terms), _ = sharding.map(gradients, (run, lpips), batch)
    run = run.stepped(both, share * config.learning_rate, share * config.discriminator_rate)
    return sharding.whole((run, {f"loss/{name}": value for name, value in terms.items()}))


def _discriminator(config: HandsConfig) -> PatchDiscriminator:
    return PatchDiscriminator(config.judge_width, jnp.float32)


@jax.jit
def _validate(
    generator: HandGenerator | None, lpips: LPIPS | None, batch: Batch
) -> tuple[Metrics, UInt8[Array, "..."]]:
    """And a row each of the drawn hands and the true ones."""
    drawn, true, _ = _pictures(generator, batch)
    sheet = jnp.vstack([jnp.hstack(list(each[..., :3])) for each in (drawn, true)])
    return _likeness(lpips, drawn, true, len(drawn)), jnp.round(255 * sheet.clip(0, 1)).astype(jnp.uint8)


@partial(jax.jit, static_argnums=0)
def untrained(config: HandsConfig) -> Run:
    keys, network = jax.random.split(jax.random.key(config.seed)), HandNet(config.width)
    params = network.init(keys[0], jnp.zeros((1, GUIDES, SPRITE, SPRITE)), jnp.zeros((1, 3)))["params"]
    judge = _discriminator(config).init(keys[1], jnp.zeros((1, SPRITE, SPRITE, 5)))["params"]
    return Run.of(HandGenerator(network, params), judge, config.optimiser)


def hands_training(
    config: HandsConfig, real: Sequence[list[HandCrop]], rendered: Sequence[list[HandCrop]], sharding: Sharding
) -> Training[Run]:
    train, unseen = (
        [
            [crop for n, group in enumerate(kind, 1) if (n % _HELD_OUT == 0) == held for crop in group]
            for kind in (real, rendered)
        ]
        for held in (False, True)
    )
    if not any(train):
        raise InputError("No hand was found to train on. Give photos or videos of hands, or a rigged mesh.")
    lpips = sharding.put(LPIPS.load(config.perceptual_blocks, config.precision)) if config.perceptual else None
    first, second = unseen if any(unseen) else train
    held_out = Batch.choose(np.random.default_rng(0), first, second, _VALIDATED, config.rendered_share)
    capsules_alone = _validate(None, lpips, held_out)[0]

    def iterate(run: Run, step: int) -> tuple[Run, Metrics]:
        rng, logs = np.random.default_rng((config.seed, step)), []
        for number in range(step * config.updates, (step + 1) * config.updates):
            batch = Batch.choose(rng, train[0], train[1], config.batch, config.rendered_share)
            run, terms = update(config, sharding, run, lpips, batch, decay(step, config.iterations, number))
            logs.append(terms)
        metrics = jax.tree.map(lambda *values: np.mean(values), *jax.device_get(logs[::-4]))
        if (step + 1) % _VALIDATE_EVERY == 0 or step + 1 == config.iterations:
            for name, value in _validate(run.averaged, lpips, held_out)[0].items():
                metrics[f"validation/{name}_over_capsules"] = np.asarray(value) / np.asarray(capsules_alone[name])
        return run, metrics

    def illustrate(run: Run, folder: Path, step: int) -> None:
        with staged(folder / "samples" / f"{step:08d}.png") as draft:
            write_png(draft, np.asarray(_validate(sharding.put(run.averaged), lpips, held_out)[1]))

    counts = {"real": len(train[0]), "rendered": len(train[1])}
    dataset = fingerprint({"points": [crop.points for kind in train for crop in kind]})
    return Training(
        labels=[{"kind": "hands", "config": config.model_dump(), "dataset": dataset, "crops": counts}],
        state=untrained(config),
        steps=config.iterations,
        iterate=iterate,
        weights=lambda run: {"params": run.averaged.params},
        headline=("loss/pixel", "loss/perceptual", "loss/hand_judge", "validation/perceptual_over_capsules"),
        sharding=sharding,
        illustrate=illustrate,
    )
