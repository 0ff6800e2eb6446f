"""Training policies, one or many in one program: PPO, then fine-tuning through the learned model."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from jaxanim import envs
from jaxanim.arrays import stack
from jaxanim.config import PolicyConfig
from jaxanim.control.policy import Policy
from jaxanim.data.splits import performances
from jaxanim.envs.env import Env, Episode
from jaxanim.envs.spec import EnvSpec
from jaxanim.envs.tracks import EPISODE_STEPS
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import fingerprint
from jaxanim.motion.learned import Learned
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import MUON
from jaxanim.train.policy import ppo, tune
from jaxanim.train.run import Metrics, Training, memory_advice, run

if TYPE_CHECKING:
    from jaxanim.envs.brax_env import BraxEnv

MEMORY_SETTINGS = ("envs", "tracks", "tune_envs")
_TRACED = {"reward", "seed", "learning_rate", "discount", "gae_lambda", "clip", "entropy"}
_TRACED |= {"tune_learning_rate", "tune_damping", "tune_noise"}


class Run(struct.PyTreeNode):
    learner: ppo.Learner
    episodes: Episode
    tuner: optax.OptState
    tune_episodes: Episode


class Moment(struct.PyTreeNode):
    """What an iteration needs to know about its place in the run."""

    seed: int
    step: int
    fresh: bool
    """The tracks are new, so every episode must begin again."""

    def begin(self, env: Env, episodes: Episode) -> tuple[Episode, jax.Array]:
        reset_key, key = jax.random.split(jax.random.fold_in(jax.random.key(self.seed), self.step))
        fresh = env.reset_many(reset_key, len(episodes.track))
        return jax.tree.map(partial(jnp.where, self.fresh), fresh, episodes), key


def shape_of(config: PolicyConfig) -> str:
    """Runs that agree in this can share a compiled program."""
    return config.model_dump_json(exclude=_TRACED)


def ppo_hyperparameters(config: PolicyConfig, sharding: Sharding, progress: float = 0.0) -> ppo.Hyperparameters:
    static = (config.unroll, config.epochs, config.minibatches, config.precision, sharding)
    rate = config.learning_rate * (1 - 0.9 * progress)
    return ppo.Hyperparameters(*static, rate, config.discount, config.gae_lambda, config.clip, config.entropy)


def _tune_hyperparameters(config: PolicyConfig, sharding: Sharding, step: int) -> tune.Hyperparameters:
    rate = config.tune_learning_rate * min((1 - step / config.tune_iterations) / 0.8, 1, (step + 1) / 4)
    return tune.Hyperparameters(
        config.tune_updates, config.tune_horizon, sharding, rate, config.tune_damping, config.tune_noise
    )


@partial(jax.jit, static_argnames=("width", "envs", "tune_envs", "optimiser"))
def new_run(env: Env, seed: int | jax.Array, width: int, envs: int, tune_envs: int, optimiser: str) -> Run:
    key, episode = jax.random.key(seed), env.reset(jnp.int32(0))
    learner = ppo.Learner.create(
        key, env.observe(episode).size, len(env.terms), env.dynamics.body.dof, width, optimiser
    )
    return Run(learner, env.reset_many(key, envs), MUON.init(learner.policy.params), env.reset_many(key, tune_envs))


def by_ppo(env: Env, hyper: ppo.Hyperparameters, moment: Moment, run: Run) -> tuple[Run, Metrics]:
    learner, episodes, metrics = ppo.iterate(env, hyper, run.learner, *moment.begin(env, run.episodes))
    return run.replace(learner=learner, episodes=episodes), metrics


def by_tuning(env: Env, hyper: tune.Hyperparameters, moment: Moment, run: Run) -> tuple[Run, Metrics]:
    policy, tuner, episodes, metrics = tune.iterate(
        env, hyper, run.learner.policy, run.tuner, *moment.begin(env, run.tune_episodes)
    )
    return run.replace(learner=run.learner.replace(policy=policy), tuner=tuner, tune_episodes=episodes), metrics


@partial(jax.jit, static_argnums=0)
def iterate(
    method: Callable, env: Env, hyper: ppo.Hyperparameters | tune.Hyperparameters, moment: Moment, run: Run
) -> tuple[Run, Metrics]:
    """One iteration of one run, or of several that are stacked. Those share their dynamics."""
    if jnp.ndim(moment.seed):
        method = jax.vmap(method, (env.replace(dynamics=None, tracks=0, weights=0), 0, 0, 0))
    return hyper.sharding.whole(method(env, hyper, moment, run))


def _together(each: list) -> Any:
    return stack(each) if len(each) > 1 else each[0]


def _label(config: PolicyConfig, spec: EnvSpec, start: Policy | None) -> dict[str, Any]:
    learned = spec.dynamics if isinstance(spec.dynamics, Learned) else None
    rewards = {name: weight for name, (weight, _) in spec.weighted_terms().items()}
    return {
        "kind": "policy",
        "config": config.model_dump() | {"task": spec.task, "reward": rewards},
        "skeleton": spec.dynamics.body.describe(),
        "dynamics": learned and learned.label() | {"fingerprint": fingerprint(learned.weights())},
        "dataset": fingerprint({"angles": np.concatenate([clip.angles for clip in spec.clips])}),
        "clips": sorted({*performances(spec.clips), *spec.inherited_clips}),
    } | ({"start": fingerprint(start.weights())} if start else {})


def policy_training(
    runs: Sequence[tuple[PolicyConfig, EnvSpec]], sharding: Sharding, start: Policy | None = None
) -> Training[Run]:
    """The runs must share their dynamics and `shape_of`. Each learns as it would alone, from `start` if given."""
    (shape, first), configs = runs[0], [config for config, _ in runs]
    if start and (start.network.width, start.network.actions) != (shape.width, first.dynamics.body.dof):
        raise InputError(f"The policy to start from must have this body and width. Its width is {start.network.width}.")
    learned = first.dynamics if isinstance(first.dynamics, Learned) else None
    if shape.tune_iterations and learned is None:
        raise InputError("Fine-tuning needs the learned model. Set tune_iterations to 0 to train on the simulator.")
    steps, drawer = shape.iterations + shape.tune_iterations, ThreadPoolExecutor(1)
    drawn: dict[int, Callable[[], list[Env]]] = {}

    def draw(step: int) -> list[Env]:
        by_seed = {seed: first.draw((seed, step), shape.tracks) for seed in {config.seed for config in configs}}
        return [by_seed[config.seed].replace(weights=spec.weights()) for config, spec in runs]

    def tracks_from(step: int) -> int:
        """The step at which the tracks in use at `step` were drawn."""
        tuning = step >= shape.iterations
        count = shape.tune_envs if tuning else shape.envs
        samples = count * (shape.tune_horizon * shape.tune_updates if tuning else shape.unroll)
        life = max(shape.replays * max(shape.tracks, count) * EPISODE_STEPS // samples, 1)
        return step - (step - tuning * shape.iterations) % life

    placed: dict[int, Env] = {}

    def env_at(step: int) -> Env:
        """The next tracks are drawn on the host while the devices train on these."""
        since = tracks_from(step)
        if since not in placed:
            each = drawn.pop(since)() if since in drawn else draw(since)
            placed.clear()
            placed[since] = sharding.put(_together(each).replace(dynamics=each[0].dynamics))
            if later := next((later for later in range(step, steps) if tracks_from(later) > since), None):
                drawn[later] = drawer.submit(draw, later).result
        return placed[since]

    def advance(run: Run, step: int) -> tuple[Run, Metrics]:
        moment = _together([Moment(config.seed, step, step == tracks_from(step)) for config in configs])
        if step < shape.iterations:
            hyper = _together([ppo_hyperparameters(config, sharding, step / shape.iterations) for config in configs])
            return iterate(by_ppo, env_at(step), hyper, moment, run)
        hyper = _together([_tune_hyperparameters(config, sharding, step - shape.iterations) for config in configs])
        return iterate(by_tuning, env_at(step), hyper, moment, run)

    def weights(run: Run) -> dict[str, Any]:
        return run.learner.policy.weights() | ({"dynamics": learned.weights()} if learned else {})

    drawn[0] = draw(0).copy
    env = drawn[0]()[0]
    fresh = [new_run(env, config.seed, shape.width, shape.envs, shape.tune_envs, shape.optimiser) for config in configs]
    state = _together([run.replace(learner=run.learner.replace(policy=start or run.learner.policy)) for run in fresh])
    headline = ("reward/total", "reward/task", "reward/imitate", "falls")
    return Training([_label(*settings, start) for settings in runs], state, steps, advance, weights, headline, sharding)


def train_policy(
    config: PolicyConfig,
    env: "BraxEnv | None" = None,
    output: Path | str | None = None,
    resume: bool = False,
    devices: int | None = None,
) -> Policy:
    """Train in `env`, from `jaxanim.envs.make`, whose task and rewards then replace the config's.

    The run is written to `output`, if one is named, for `--policy` or `Models.load`. It is shared among this many
    of each host's `devices`, by default all.
    """
    keep_compiled_programs()
    spec = env.spec if env else envs.env_spec(config.task, rewards=config.reward.model_dump())
    with memory_advice(*MEMORY_SETTINGS):
        training = policy_training([(config, spec)], Sharding.of(devices, every_host=True))
        return jax.device_get(run(training, [Path(output)] if output else [], resume).learner.policy)
