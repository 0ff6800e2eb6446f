"""What drives the body: a policy of ours, or a user's own function from an observation to an action."""

import inspect
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.tree_util import Partial
from jaxtyping import Array, Float

from jaxanim.arrays import AnyArray, singles, take
from jaxanim.control.character import ACTION_SCALE, Character, Portrait
from jaxanim.control.goal import Goal, goals_along
from jaxanim.control.observation import observe
from jaxanim.control.policy import Policy, load_controller
from jaxanim.errors import InputError
from jaxanim.motion.body import Body, body_called
from jaxanim.motion.figure import Camera, Figure, at_rest
from jaxanim.motion.learned import Learned

_NEEDS_VALUES = jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError


class OwnPolicy(struct.PyTreeNode):
    """Its observations and actions are those of `envs.make`."""

    function: Partial
    posture: bool = struct.field(pytree_node=False)
    """Whether it sees posture goals."""
    log_std = -np.inf

    @property
    def holds(self) -> bool:
        return self.posture

    def __call__(
        self, body: Body, portrait: Portrait, character: Character, goal: Goal
    ) -> tuple[Float[Array, "dof"], Float[AnyArray, "memory"]]:
        seen = observe(body, portrait, character, goal if self.posture else goal.replace(posture=None))
        with jax.numpy_rank_promotion("allow"):
            return jnp.asarray(self.function(seen), jnp.float32) / ACTION_SCALE, character.policy_memory


Controller = Policy | OwnPolicy
PolicySource = Path | str | Callable | None


def _observation_size(body: Body, posture: bool) -> int:
    def seen() -> Array:
        figure, angles = Figure(jnp.ones(len(body.bones)), Camera(*jnp.zeros(3))), jnp.zeros(body.dof)
        portrait, ends = Portrait.of(body, figure, angles), len(body.effectors)
        goal = take(goals_along(np.zeros((1, ends, 2)), np.ones((1, ends), bool)), 0)
        character = Character.still(at_rest(body, figure, angles), portrait)
        return observe(body, portrait, character, goal if posture else goal.replace(posture=None))

    return jax.eval_shape(seen).size


def _of_one_argument(function: Callable) -> Partial:
    """Always a new function, so that no program compiled for its earlier weights is reused."""
    if isinstance(function, Partial):
        return function
    parameters = inspect.signature(function).parameters.values()
    if sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) == 2:
        return Partial(lambda observation: function(observation, jax.random.key(0))[0])
    return Partial(lambda observation: function(observation))


def _with_weights_as_arguments(function: Callable, blank: Float[np.ndarray, "feature"]) -> Partial:
    """Arrays that it closes over may be tied to one device, and a video uses them all."""
    traced = jax.make_jaxpr(lambda seen: jnp.asarray(function(seen)))(blank)
    return Partial(lambda held, seen: jax.core.eval_jaxpr(traced.jaxpr, held, seen)[0], jax.device_get(traced.consts))


def own_policy(function: Callable, body: Body) -> OwnPolicy:
    """It may also be Brax's kind, from an observation and a key to an action and extras; or work on NumPy's arrays."""
    plain, action, faults = _of_one_argument(function), jax.ShapeDtypeStruct((body.dof,), np.float32), []

    def on_host(seen: Array) -> Array:
        return jax.pure_callback(lambda row: singles(plain(np.asarray(row))), action, seen, vmap_method="sequential")

    for posture in (False, True):
        blank = np.zeros(_observation_size(body, posture), np.float32)
        try:
            with jax.numpy_rank_promotion("allow"):
                try:
                    shape = jax.eval_shape(lambda seen: jnp.asarray(plain(seen)), blank).shape
                    used = plain if plain is function else _with_weights_as_arguments(plain, blank)
                except _NEEDS_VALUES:
                    shape, used = np.shape(plain(blank)), Partial(on_host)
        except Exception as error:  # whatever the user's function raises
            faults.append(f"Given {len(blank)} values, it failed: {error}")
            continue
        if shape == action.shape:
            return OwnPolicy(used, posture)
        faults.append(f"It returned the shape {shape}")
    raise InputError(
        f"A policy for the {body.name} body must turn one observation of `envs.make` into {body.dof} torques. "
        f"{faults[0].rstrip('.')}. Check the function, and `body`."
    )


def controller(
    policy: PolicySource = None, dynamics: Path | str | None = None, body: str | None = None
) -> tuple[Controller, Learned]:
    """From a checkpoint, from what `train_policy` returned, or from a function; with the model that it moves in."""
    if not callable(policy):
        return load_controller(policy, dynamics, body)
    if isinstance(policy, Policy) and not (body or dynamics):
        body = "upper" if policy.network.actions == body_called(None).dof else "full"
    model = Learned.load(dynamics, body and body_called(body).name)
    return policy if isinstance(policy, Controller) else own_policy(policy, model.body), model
