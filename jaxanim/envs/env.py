"""The environment, on the learned model or the simulator. It is a pytree: new weights or tracks compile nothing."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxanim.arrays import AnyArray, take
from jaxanim.control.advance import actuate
from jaxanim.control.goal import Goal, window_frames
from jaxanim.control.policy import Character, observe
from jaxanim.control.push import overlap
from jaxanim.envs import rewards
from jaxanim.envs.tracks import EPISODE_STEPS, Tracks
from jaxanim.motion.figure import Dynamics
from jaxanim.motion.variety import PUSH_SECONDS


class Episode(struct.PyTreeNode):
    character: Character
    track: Int[Array, "*batch"]
    step: Int[Array, "*batch"]
    deadline: Int[Array, "*batch"]
    earned: Float[Array, "*batch term"]
    """The last step's weighted reward terms."""

    def with_policy_memory(self, memory: Float[AnyArray, "memory"]) -> "Episode":
        return self.replace(character=self.character.replace(policy_memory=memory))


class StepResult(struct.PyTreeNode):
    reward: Float[Array, "*batch"]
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

    def reset(self, track: Int[Array, ""]) -> Episode:
        character = Character.still(*take((self.tracks.start, self.tracks.portrait), track))
        return Episode(character, track, jnp.int32(0), jnp.int32(EPISODE_STEPS), jnp.zeros(len(self.terms)))

    def goal(self, episode: Episode) -> Goal:
        frames = window_frames(episode.step + 1, self.tracks.targets.shape[1])
        track = episode.track
        return Goal(self.tracks.targets[track, frames], self.tracks.active[track], self.tracks.known[track])

    def observe(self, episode: Episode) -> Float[Array, "observation"]:
        portrait = take(self.tracks.portrait, episode.track)
        return observe(self.dynamics.body, portrait, episode.character, self.goal(episode))

    def step(self, episode: Episode, action: Float[AnyArray, "dof"]) -> tuple[Episode, StepResult]:
        body, before, step = self.dynamics.body, episode.character, episode.step + 1
        figure, push, push_time = take((self.tracks.figure, self.tracks.push, self.tracks.push_time), episode.track)
        after = actuate(self.dynamics, figure, before, action, push * overlap(episode.step, push_time, PUSH_SECONDS))
        reference = self.tracks.reference[episode.track, step]
        transition = rewards.Transition(
            body,
            figure,
            before,
            action,
            after,
            self.goal(episode),
            reference,
            self.tracks.fidelity[episode.track],
        )
        terms = {name: term(transition) for name, term in self.terms}
        earned = jnp.stack([self.weights[name] * value for name, value in terms.items()])
        fell = rewards.fallen(transition)
        return episode.replace(character=after, step=step, earned=earned), StepResult(
            earned.sum(), terms, fell, ~fell & (step >= episode.deadline)
        )

    def draw(self, key: PRNGKeyArray, *shape: int) -> Int[Array, "..."]:
        """Random tracks."""
        return (jax.random.bits(key, shape) % len(self.tracks.known)).astype(jnp.int32)

    def reset_many(self, key: PRNGKeyArray, count: int) -> Episode:
        """The first episodes end at different times, so that later ones do not run in step."""
        track_key, deadline_key = jax.random.split(key)
        episodes = jax.vmap(self.reset)(self.draw(track_key, count))
        return episodes.replace(deadline=jax.random.randint(deadline_key, (count,), 1, EPISODE_STEPS + 1))

    def step_or_reset(
        self, episode: Episode, action: Float[AnyArray, "dof"], track: Int[Array, ""]
    ) -> tuple[Episode, StepResult]:
        """A step, after which an episode that has ended begins again on `track`."""
        episode, result = self.step(episode, action)
        ended = result.fell | result.timed_out
        fresh = self.reset(jnp.where(ended, track, 0))  # track 0 stays in the cache, and most lookups go unused
        return jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, episode), result
