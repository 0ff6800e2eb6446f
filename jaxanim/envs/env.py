"""The environment, on the learned model or the simulator. It is a pytree: new weights or tracks compile nothing."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxanim.arrays import AnyArray, singles, take, total
from jaxanim.control.advance import actuate
from jaxanim.control.character import Character, Portrait
from jaxanim.control.goal import POSTURE_WINDOW, Goal, Posture, window_frames
from jaxanim.control.observation import observe
from jaxanim.control.push import overlap
from jaxanim.envs import rewards
from jaxanim.envs.tracks import TRACK_STEPS, Tracks
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Dynamics
from jaxanim.motion.posture import overreach
from jaxanim.motion.variety import PUSH_SECONDS


class Episode(struct.PyTreeNode):
    character: Character
    track: Int[Array, "*batch"]
    step: Int[Array, "*batch"]
    deadline: Int[Array, "*batch"]
    earned: Float[Array, "*batch term part"]
    """The last step's weighted reward terms."""

    def with_policy_memory(self, memory: Float[AnyArray, "memory"]) -> "Episode":
        return self.replace(character=self.character.replace(policy_memory=memory))


class StepResult(struct.PyTreeNode):
    reward: Float[Array, "*batch"]
    parts: Float[Array, "*batch part"]
    """The reward, by the limb that earned it; the rest comes last."""
    terms: dict[str, Float[Array, "*batch"]]
    """Before weighting."""
    fell: Bool[Array, "*batch"]
    """The episode ended, and nothing more could have been earned."""
    timed_out: Bool[Array, "*batch"]
    """The episode was cut short; what would have followed still has value."""


class Env(struct.PyTreeNode):
    dynamics: Dynamics
    tracks: Tracks
    weights: dict[str, Float[AnyArray, ""]]
    terms: tuple[tuple[str, rewards.Term], ...] = struct.field(pytree_node=False)
    overreach: Float[AnyArray, ""] | None = None
    """Radians beyond a limb's human range that end an episode as a fall does."""

    def reset(self, track: Int[Array, ""]) -> Episode:
        character = Character.still(*take((self.tracks.start, self.tracks.portrait), track))
        character = character.replace(hold=self.tracks.posture and character.hold)
        earned = jnp.zeros((len(self.terms), len(self.dynamics.body.effectors) + 1))
        return Episode(character, track, jnp.int32(0), jnp.asarray(self.tracks.steps)[track], earned)

    def goal(self, episode: Episode) -> Goal:
        tracks, track, frames = self.tracks, episode.track, self.tracks.targets.shape[1]
        posture = tracks.posture and Posture(
            tracks.posture.targets[track, window_frames(episode.step + 1, frames, POSTURE_WINDOW)],
            tracks.posture.active[track],
        )
        targets = tracks.targets[track, window_frames(episode.step + 1, frames)]
        return Goal(targets, tracks.active[track], tracks.known[track], posture)

    def senses(self, episode: Episode) -> tuple[Body, Portrait, Character, Goal]:
        """What a policy is given."""
        portrait, faults = take((self.tracks.portrait, self.tracks.faults), episode.track)
        character = faults.seen(episode.character, episode.step) if faults else episode.character
        return self.dynamics.body, portrait, character, self.goal(episode)

    def observe(self, episode: Episode) -> Float[Array, "observation"]:
        return observe(*self.senses(episode))

    def step(self, episode: Episode, action: Float[AnyArray, "dof"]) -> tuple[Episode, StepResult]:
        body, tracks, before, step = self.dynamics.body, self.tracks, episode.character, episode.step + 1
        figure, push, push_time, faults = take(
            (tracks.figure, tracks.push, tracks.push_time, tracks.faults), episode.track
        )
        push = push * overlap(episode.step, push_time, PUSH_SECONDS)
        fault = faults.excess_torque(body, before.action, action) if faults else 0.0
        goal = self.goal(episode)
        after = actuate(self.dynamics, figure, take(tracks.portrait, episode.track), before, goal, action, push, fault)
        reference = tracks.reference[episode.track, jnp.minimum(step, TRACK_STEPS)]
        asked = goal, reference, *take((tracks.fidelity, tracks.free), episode.track)
        transition = rewards.Transition(body, figure, before, action, after, *asked)
        terms = {name: rewards.in_parts(body, term(transition)) for name, term in self.terms}
        earned, fell = [self.weights[name] * parts for name, parts in terms.items()], rewards.fallen(transition)
        if self.overreach is not None:
            beyond = overreach(body, after.state.memory.angles) > self.overreach
            fell |= jnp.dot(1.0 * beyond, singles(body.limbs.any(axis=0))) > 0
        sums, timed_out = {name: total(parts) for name, parts in terms.items()}, ~fell & (step >= episode.deadline)
        result = StepResult(total(total(earned)), total(earned), sums, fell, timed_out)
        return episode.replace(character=after, step=step, earned=jnp.stack(earned)), result

    def draw(self, key: PRNGKeyArray, *shape: int) -> Int[Array, "..."]:
        """Random tracks."""
        return (jax.random.bits(key, shape) % len(self.tracks.known)).astype(jnp.int32)

    def reset_many(self, key: PRNGKeyArray, count: int) -> Episode:
        """The first episodes end at different times, so that later ones do not run in step."""
        track_key, deadline_key = jax.random.split(key)
        episodes = jax.vmap(self.reset)(self.draw(track_key, count))
        return episodes.replace(deadline=jax.random.randint(deadline_key, (count,), 1, episodes.deadline + 1))

    def restarted(self, episode: Episode, result: StepResult, track: Int[Array, ""]) -> Episode:
        """An episode that has ended begins again on `track`."""
        ended = result.fell | result.timed_out
        fresh = self.reset(jnp.where(ended, track, 0))  # track 0 stays in the cache, and most lookups go unused
        return jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, episode)

    def step_or_reset(
        self, episode: Episode, action: Float[AnyArray, "dof"], track: Int[Array, ""]
    ) -> tuple[Episode, StepResult]:
        episode, result = self.step(episode, action)
        return self.restarted(episode, result, track), result
