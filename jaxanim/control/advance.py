"""The physical half of Algorithm 1: policy, push, dynamics."""

from functools import partial

import jax.numpy as jnp
from flax import struct
from jaxtyping import Float, Int

from jaxanim.arrays import AnyArray, trajectory
from jaxanim.control.acting import ActingCue
from jaxanim.control.character import Character, Portrait, muscle_torque
from jaxanim.control.controller import Controller
from jaxanim.control.goal import Goal
from jaxanim.control.push import Load, joint_torque
from jaxanim.motion.figure import Dynamics, Figure


class Cue(struct.PyTreeNode):
    """Everything from outside that one step depends on."""

    goal: Goal
    load: Load
    noise: Float[AnyArray, "*batch dof"]
    """Standard normal to sample the policy, as the paper does; zero to take its mean."""
    acting: ActingCue | None = None


def actuate(
    dynamics: Dynamics,
    figure: Figure,
    portrait: Portrait,
    character: Character,
    goal: Goal,
    action: Float[AnyArray, "dof"],
    push: Float[AnyArray, "dof"],
    fault: Float[AnyArray, "dof"] | float = 0.0,
) -> Character:
    """One step of the dynamics. A push, in N·m, may exceed the motors' limits, so it is added after they apply.

    So is what faulty motors add. Unlike a push, that does not keep the body from tensing.
    """
    state = dynamics.step(figure, character.state, muscle_torque(dynamics.body, character, action) + push + fault)
    hold = character.hold and character.hold.after(dynamics.body, portrait.pose, goal, push, state)
    return character.after(action, state).replace(hold=hold)


def advance(
    policy: Controller, dynamics: Dynamics, figure: Figure, portrait: Portrait, character: Character, cue: Cue
) -> Character:
    """One control step. `figure` is the body that moves; `portrait` is what the policy believes about it."""
    body, state = dynamics.body, character.state
    if character.hold and not policy.holds:
        character = character.replace(hold=character.hold.replace(steps=0 * character.hold.steps))
    action, memory = policy(body, portrait, character, cue.goal)
    action += jnp.exp(policy.log_std) * cue.noise
    push = joint_torque(body, figure, state.memory.angles, cue.load)
    return actuate(dynamics, figure, portrait, character, cue.goal, action, push).replace(policy_memory=memory)


def perform(
    policy: Controller,
    dynamics: Dynamics,
    figure: Figure,
    portrait: Portrait,
    start: Character,
    cues: Cue,
    count: Int[AnyArray, ""] | None = None,
) -> Character:
    """Motion without pictures: the character before each cue, and after the last. Only the first `count` move it."""
    return trajectory(partial(advance, policy, dynamics, figure, portrait), start, cues, count)
