"""The motion of Algorithm 1 without its pictures, for a batch of scenes of any lengths, from one compiled program.

Motion comes first so that frames can then be drawn side by side, on every device, and at any rate.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from flax import struct
from jaxtyping import Float

from jaxanim.algorithm import Models
from jaxanim.arrays import AnyArray, stack, take
from jaxanim.control.advance import Cue, perform
from jaxanim.control.policy import Character, Portrait, motor_torque
from jaxanim.devices import on_cpu
from jaxanim.traced import kept, storable

STEPS = 32
"""Control steps from one call."""


class Performance(struct.PyTreeNode):
    pose: Float[AnyArray, "*batch step joint 2"]
    depth: Float[AnyArray, "*batch step joint"]
    torque: Float[AnyArray, "*batch step dof"]
    """What the motors apply during the step that leaves each pose."""


storable(Performance)


@kept
@partial(jax.vmap, in_axes=(None, 0, 0, 0))
def _move(models: Models, portrait: Portrait, start: Character, cues: Cue) -> tuple[Character, Performance]:
    end, characters = perform(models.policy, models.dynamics, portrait.figure, portrait, start, cues)
    depth = jax.vmap(portrait.figure.camera.view)(characters.state.memory.points)[..., 2]
    actions = jax.numpy.concatenate([characters.action[1:], end.action[None]])
    return end, Performance(
        characters.state.pose, depth, jax.vmap(partial(motor_torque, models.dynamics.body))(actions)
    )


def rehearse(models: Models, scenes: Sequence[tuple[Portrait, Character, Cue]]) -> Iterator[Performance]:
    """Every batch is padded to one size, so a scene moves the same alone as among others."""
    lanes, models = 4 if on_cpu() else 32, models.replace(generator=None)
    for first in range(0, len(scenes), lanes):
        batch = list(scenes[first : first + lanes])
        portraits, starts, cues = zip(*(batch + batch[:1] * (lanes - len(batch))), strict=True)
        portrait, characters, parts = stack(list(portraits)), stack(list(starts)), []
        for step in range(0, max(len(own.noise) for own in cues), STEPS):
            chunk = [take(own, np.arange(step, step + STEPS) % len(own.noise)) for own in cues]
            characters, part = jax.device_get(_move(models, portrait, characters, stack(chunk)))
            parts.append(part)
        whole = jax.tree.map(lambda *own: np.concatenate(own, axis=1), *parts)
        yield from (take(whole, np.s_[lane, : len(cues[lane].noise)]) for lane in range(len(batch)))
