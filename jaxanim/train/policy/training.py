"""Training policies, one or many in one program: PPO, then fine-tuning through the learned model."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct

from jaxanim import envs
from jaxanim.arrays import singles, stack
from jaxanim.config import PolicyConfig
from jaxanim.control.policy import Policy, load_controller
from jaxanim.data.splits import performances
from jaxanim.envs.env import Env, Episode
from jaxanim.envs.rewards import TERMS
from jaxanim.envs.spec import EnvSpec
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import Checkpoint, fingerprint, open_checkpoint, steps_of
from jaxanim.motion.learned import Learned
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.sharding import Sharding
from jaxanim.train.optimise import MUON
from jaxanim.train.policy import ppo, tune
from jaxanim.train.policy.learner import Learner
from jaxanim.train.policy.watch import SCORE, Watch
from jaxanim.train.run import Metrics, Training, memory_advice, run
from jaxanim.train.run_folder import CLOCK

if TYPE_CHECKING:
    from jaxanim.envs.brax_env import BraxEnv

MEMORY_SETTINGS = ("envs", "tracks", "tune_envs")
_TRACED = {
    "reward",
    "seed",
    "learning_rate",
    "final_rate",
    "target_kl",
    "noise",
    "final_noise",
    "discount",
    "gae_lambda",
}
_TRACED |= {"clip", "entropy", "advantage_clip", "limb_credit", "residual", "depth_loss", "overreach"}
_TRACED |= {
    "tune_learning_rate",
    "tune_damping",
    "tune_noise",
    "tune_rest",
    "tune_ease",
}
_RECALL = 50.0
Callback = Callable[[int, dict[str, float], Policy], object]
"""After each iteration: the environment steps so far, the metrics and the policy."""


class Run(struct.PyTreeNode):
    learner: Learner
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


def ppo_hyperparameters(
    config: PolicyConfig, sharding: Sharding, progress: float = 0.0, fresh: bool = True
) -> ppo.Hyperparameters:
    """A policy that is not `fresh` keeps the scale of its observations."""
    rate = config.learning_rate * (1 if config.target_kl else 1 - (1 - config.final_rate) * progress)
    noise = (
        config.noise * (config.final_noise / config.noise) ** progress * (not (config.learn_noise or config.entropy))
    )
    scheduled = {"sharding": sharding, "learning_rate": rate, "noise": noise, "recall": _RECALL if fresh else np.inf}
    names = (field.name for field in fields(ppo.Hyperparameters) if field.name not in scheduled)
    return ppo.Hyperparameters(**{name: getattr(config, name) for name in names} | scheduled)


def _tune_hyperparameters(config: PolicyConfig, sharding: Sharding, step: int) -> tune.Hyperparameters:
    rate = config.tune_learning_rate * min((1 - step / config.tune_iterations) / 0.8, 1, (step + 1) / 4)
    weights = config.tune_damping, config.tune_noise, config.tune_rest, config.tune_ease
    return tune.Hyperparameters(config.tune_updates, config.tune_horizon, sharding, rate, *weights)


@partial(jax.jit, static_argnums=(2, 3, 4, 5, 6))
def _blank_run(env: Env, seed: int | jax.Array, width: int, envs: int, tune_envs: int, method: str, tied: bool) -> Run:
    key = jax.random.key(seed)
    learner = Learner.create(key, env, width, method, tied)
    return Run(learner, env.reset_many(key, envs), MUON.init(learner.policy.params), env.reset_many(key, tune_envs))


def new_run(env: Env, config: PolicyConfig) -> Run:
    """Nothing is known of the symmetry of a user's reward terms."""
    tied = config.mirror and all(TERMS.get(name) is term for name, term in env.terms)
    run = _blank_run(env, config.seed, config.width, config.envs, config.tune_envs, config.optimiser, tied)
    learner = ppo.with_noise(run.learner, config.noise if config.ppo_iterations else config.final_noise)
    return run.replace(learner=learner.replace(policy=learner.policy.replace(residual=singles(config.residual))))


def _starting_from(run: Run, policy: Policy) -> Run:
    return run.replace(learner=run.learner.replace(policy=policy.replace(holds=run.learner.policy.holds)))


def by_ppo(env: Env, hyper: ppo.Hyperparameters, moment: Moment, run: Run) -> tuple[Run, Metrics]:
    learner, episodes, metrics = ppo.iterate(env, hyper, run.learner, *moment.begin(env, run.episodes))
    return run.replace(learner=learner, episodes=episodes), metrics


def by_tuning(env: Env, hyper: tune.Hyperparameters, moment: Moment, run: Run) -> tuple[Run, Metrics]:
    policy, tuner, episodes, metrics = tune.iterate(
        env, hyper, run.learner, run.tuner, *moment.begin(env, run.tune_episodes)
    )
    return _starting_from(run, policy).replace(tuner=tuner, tune_episodes=episodes), metrics


@partial(jax.jit, static_argnums=0)
def iterate(
    method: Callable, env: Env, hyper: ppo.Hyperparameters | tune.Hyperparameters, moment: Moment, run: Run
) -> tuple[Run, Metrics]:
    """One iteration of one run, or of several that are stacked. Those share their dynamics."""
    if jnp.ndim(moment.seed):
        method = jax.vmap(method, (env.replace(dynamics=None, tracks=0, weights=0, overreach=0), 0, 0, 0))
    return hyper.sharding.whole(method(env, hyper, moment, run))


def _together(each: list) -> Any:
    return stack(each) if len(each) > 1 else each[0]


def _label(config: PolicyConfig, spec: EnvSpec, start: Policy | None) -> dict[str, Any]:
    learned = spec.dynamics if isinstance(spec.dynamics, Learned) else None
    rewards = {name: weight for name, (weight, _) in spec.weighted_terms().items()}
    return {
        "kind": "policy",
        "config": config.model_dump()
        | {"task": spec.task, "reward": rewards, "posture": spec.posture, "randomise": spec.randomise.model_dump()},
        "skeleton": spec.dynamics.body.describe(),
        "dynamics": learned and learned.label() | {"fingerprint": fingerprint(learned.weights())},
        "dataset": fingerprint({"angles": np.concatenate([clip.angles for clip in spec.clips])}),
        "clips": sorted({*performances(spec.clips), *spec.inherited_clips}),
    } | ({"start": fingerprint(start.weights())} if start else {})


def configured(spec: EnvSpec, config: PolicyConfig) -> EnvSpec:
    """With the task that the settings describe."""
    rewards, posture = config.reward.model_dump(), config.posture or spec.posture
    return replace(spec, task=config.task, rewards=rewards, posture=posture, randomise=config.randomise)


def earlier_settings(run: Path) -> PolicyConfig | None:
    """Those of a run from before PPO's defaults changed, which it resumes with."""
    stored: dict[str, Any] = open_checkpoint("policy", run).label["config"] if steps_of(run) else {"steps": 0}
    if "steps" in stored:
        return None
    weights = {name: weight for name, weight in stored["reward"].items() if name in TERMS}
    settings = stored | {"reward": weights, "mirror": False, "learn_noise": True, "final_rate": 0.1}
    return PolicyConfig.model_validate(settings)


def in_its_own_model(spec: EnvSpec, run: Path) -> EnvSpec:
    """A run goes on in the model that it began in, which may no longer be the shipped one."""
    if not (isinstance(spec.dynamics, Learned) and steps_of(run)):
        return spec
    shipped = open_checkpoint("dynamics", None, spec.dynamics.body.name).label["fingerprint"]
    label = open_checkpoint("policy", run).label
    if fingerprint(spec.dynamics.weights()) != shipped or (label["dynamics"] or {}).get("fingerprint") in (
        None,
        shipped,
    ):
        return spec
    return replace(spec, dynamics=load_controller(run)[1], inherited_clips=label.get("clips", []))


def _steps_before(config: PolicyConfig, iteration: int) -> int:
    tuning = max(iteration - config.ppo_iterations, 0)
    in_ppo = (iteration - tuning) * config.envs * config.unroll
    return in_ppo + tuning * config.tune_envs * config.tune_horizon * config.tune_updates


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
    iterations, drawer = shape.ppo_iterations, ThreadPoolExecutor(1)
    steps, drawn = iterations + shape.tune_iterations, dict[int, Callable[[], list[Env]]]()
    first, watch = replace(first, episode_steps=shape.episode_steps), Watch(first, steps, shape.evaluations)

    def draw(step: int) -> list[Env]:
        by_seed = {seed: first.draw((seed, step), shape.tracks) for seed in {config.seed for config in configs}}
        for seed in by_seed if step >= iterations else ():
            by_seed[seed] = tune.with_holds(np.random.default_rng((seed, step)), by_seed[seed], shape.tune_hold)
        return [
            by_seed[config.seed].replace(weights=spec.weights(), overreach=singles(config.overreach))
            for config, spec in runs
        ]

    def tracks_from(step: int) -> int:
        """The step at which the tracks in use at `step` were drawn."""
        tuning, samples = step >= iterations, _steps_before(shape, step + 1) - _steps_before(shape, step)
        count = max(shape.tracks, shape.tune_envs if tuning else shape.envs)
        return step - (step - tuning * iterations) % max(shape.replays * count * shape.episode_steps // samples, 1)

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
        if step < iterations:
            hyper = _together(
                [ppo_hyperparameters(config, sharding, step / iterations, start is None) for config in configs]
            )
            run, metrics = iterate(by_ppo, env_at(step), hyper, moment, run)
        else:
            hyper = _together([_tune_hyperparameters(config, sharding, step - iterations) for config in configs])
            run, metrics = iterate(by_tuning, env_at(step), hyper, moment, run)
        if watch.is_due(step):
            metrics |= _together([watch.score(usable(policy, first)) for policy in training.each(run.learner.policy)])
        return run, metrics | _together([{CLOCK: np.array(_steps_before(shape, step + 1))}] * len(runs))

    def weights(run: Run) -> dict[str, Any]:
        return run.learner.policy.weights() | ({"dynamics": learned.weights()} if learned else {})

    def revive(run: Run, checkpoint: Checkpoint) -> Run | None:
        """A run from before the critic saw the joints keeps its policy, and starts the rest afresh."""
        if "steps" in checkpoint.label["config"]:
            return None
        policy = Policy.from_weights(checkpoint.label, checkpoint.arrays())
        return _starting_from(run, policy.widened(first.dynamics.body) if first.posture else policy)

    drawn[0] = draw(0).copy
    fresh = [new_run(drawn[0]()[0], config) for config in configs]
    training = Training(
        labels=[_label(*settings, start) for settings in runs],
        state=_together([_starting_from(run, start) if start else run for run in fresh]),
        steps=steps,
        iterate=advance,
        weights=weights,
        headline=(CLOCK, "reward/total", "reward/task", "falls", SCORE),
        sharding=sharding,
        illustrate=lambda run, folder, step: watch.film(usable(run.learner.policy, first), folder, step),
        revive=revive,
        score=SCORE,
    )
    return training


def usable(policy: Policy, spec: EnvSpec) -> Policy:
    """As `Models.load` would give it."""
    return policy if spec.posture else policy.widened(spec.dynamics.body)


def train_policy(
    config: PolicyConfig,
    env: "BraxEnv | None" = None,
    output: Path | str | None = None,
    resume: bool = False,
    devices: int | None = None,
    callback: Callback | None = None,
) -> Policy:
    """Train in `env`, from `jaxanim.envs.make`, whose task, rewards and randomisation then replace the config's.

    The run is written to `output`, if one is named, for `--policy` or `Models.load`. It is shared among this many
    of each host's `devices`, by default all. If `callback` returns True, the run is saved and stops.
    """
    keep_compiled_programs()
    if earlier := earlier_settings(Path(output)) if output and resume else None:
        config = earlier.changed(config.model_dump(exclude_unset=True))
    spec = env.spec if env else configured(envs.env_spec(config.task), config)
    if output and resume:
        spec = in_its_own_model(spec, Path(output))
    if env and earlier:
        spec = replace(spec, rewards=earlier.reward.model_dump() | env.asked_rewards)

    def report(state: Run, metrics: dict[str, float]) -> bool:
        assert callback
        return callback(int(metrics[CLOCK]), metrics, usable(jax.device_get(state.learner.policy), spec)) is True

    with memory_advice(*MEMORY_SETTINGS):
        training = policy_training([(config, spec)], Sharding.of(devices, every_host=True))
        state = run(training, [Path(output)] if output else [], resume, callback and report)
        return usable(jax.device_get(state.learner.policy), spec)
