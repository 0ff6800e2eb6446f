"""Clips become episodes: torques that drive the true body along them, and the keypoints that a camera sees."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.arrays import singles, take
from jaxanim.config import DatasetConfig
from jaxanim.control.push import overlap
from jaxanim.data.clips import bias_of, clips_by_split
from jaxanim.data.dataset import LABEL, Dataset, Episodes, read_dataset_label
from jaxanim.data.splits import SPLITS
from jaxanim.errors import InputError
from jaxanim.formats.hashes import content_hash, hash_of
from jaxanim.formats.mocap import companions, find_recordings
from jaxanim.motion import variety
from jaxanim.motion.bias import Bias, as_detected
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Camera, Figure, film
from jaxanim.motion.fit import PHOTO_NEARNESS, lift_each
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.retarget import Clip
from jaxanim.motion.simulator import BatchSimulator
from jaxanim.runtime import console
from jaxanim.runtime.memory import check_memory

_BATCH = 512
"""Episodes simulated at a time."""
_LIFTED_SHARE = 1 / 32
_RESUME_ALIKE = "Resume with the same --mocap and --dataset-config, or name a new folder."


def reproduce(
    body: Body,
    scales: Float[np.ndarray, "episode bone"],
    motions: Float[np.ndarray, "episode frame dof"],
    noise: Float[np.ndarray, "episode step dof"] | None = None,
    pushes: Float[np.ndarray, "episode step dof"] | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Angles, velocities and torques of the simulator following `motions` from rest, within its motors' limits."""
    simulator, strength = BatchSimulator(body, scales), body.of_hinges("strength")
    wanted = np.concatenate([motions, motions[:, -1:]], axis=1)
    angles, velocity, torques = motions.copy(), np.zeros_like(motions), np.zeros_like(motions[:, 1:])
    for step in range(motions.shape[1] - 1):
        torque = simulator.torque_towards(angles[:, step], velocity[:, step], wanted[:, step : step + 3])
        torque = np.clip(torque + (0 if noise is None else noise[:, step]), -strength, strength)
        torques[:, step] = torque + (0 if pushes is None else pushes[:, step])
        after = simulator.roll(angles[:, step], velocity[:, step], torques[:, step, None])
        angles[:, step + 1], velocity[:, step + 1] = (part[:, 0] for part in after)
    return angles, velocity, torques


def _disturbances(
    rng: np.random.Generator, body: Body, scales: np.ndarray, motions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Motor noise, from none to what an untrained policy makes, and a push in every other episode."""
    count, steps = len(motions), motions.shape[1] - 1
    shape = (count, steps, body.dof)
    level = rng.choice([0, 0.02, 0.05, 0.12, 0.3], (count, 1, 1), p=[0.15, 0.3, 0.25, 0.2, 0.1])
    noise = level * (rng.normal(size=shape) + 4 * gaussian_filter1d(rng.normal(size=shape), 4, axis=1))
    onsets = rng.integers(steps, size=count)
    forces = variety.forces(rng, body, count) * rng.choice([0, 1, 2], (count, 1, 1), p=[0.5, 0.4, 0.1])
    shoves = variety.push_torques(body, scales, motions[np.arange(count), onsets], singles(forces))
    during = overlap(np.arange(steps), onsets[:, None] / CONTROL_HZ, rng.uniform(0.1, 0.4, (count, 1)))
    return noise * body.of_hinges("strength"), np.asarray(during[..., None] * shoves[:, None])


def plain_figures(body: Body, count: int) -> Figure:
    """The table's proportions, seen from the front."""
    camera = Camera(*(np.full(count, value, np.float32) for value in (0, 0, PHOTO_NEARNESS)))
    return Figure(np.ones((count, len(body.bones)), np.float32), camera)


def simulate(
    rng: np.random.Generator, body: Body, clips: list[Clip], count: int, config: DatasetConfig, bias: Bias | None
) -> Episodes:
    """A batch at a time, so that memory holds little more than the result."""
    frames, pool = config.steps + 1, variety.poses(rng, body, clips)

    def batch(count: int) -> Episodes:
        motions = variety.recorded(rng, body, clips, count, frames, config.augment)
        figure = variety.figures(rng, body, count) if config.augment else plain_figures(body, count)
        scales = np.asarray(figure.scales)
        if config.augment:
            motions[::2] = variety.generated(rng, body, pool, len(motions[::2]), frames, 0.1)
        disturbances = _disturbances(rng, body, scales, motions) if config.augment else (None, None)
        angles, velocity, torque = reproduce(body, scales, motions, *disturbances)
        points = np.asarray(keypoints_of_motion(body, scales, angles))
        pose = as_detected(bias, film(figure.camera, points))
        first = slice(max(int(count * _LIFTED_SHARE), 1))
        depth = np.asarray(jax.vmap(Camera.view)(take(figure.camera, first), points[first, 0]))[..., 2]
        lifted = lift_each(body, variety.sightings(rng, body, pose[first, 0], depth))
        return Episodes(figure, angles, velocity, pose, torque, lifted.figure, lifted.angles)

    batches = [batch(min(count - first, _BATCH)) for first in console.track(range(0, count, _BATCH), "Simulating")]
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def reproduction_error(body: Body, clips: list[Clip]) -> float:
    """Mean 3D distance between the recorded wrists and the simulator's, over each clip's first 10 s."""
    frames = np.arange(10 * CONTROL_HZ)
    motions = np.stack([clip.angles.take(frames, axis=0, mode="clip") for clip in clips])
    scales = np.stack([clip.scales for clip in clips])
    points = np.asarray(keypoints_of_motion(body, scales, reproduce(body, scales, motions)[0]))
    gaps = [
        simulated[: len(clip.points)] - clip.points[: len(simulated)]
        for simulated, clip in zip(points, clips, strict=True)
    ]
    return float(np.linalg.norm(np.concatenate(gaps)[:, body.effector_index], axis=-1).mean())


def build_dataset(body: Body, clips: dict[str, list[Clip]], config: DatasetConfig) -> Dataset:
    """`clips` are already split, so nothing derived from one split's clips reaches another."""
    if not all(clips.values()):
        raise InputError("Training, validation and test each need a clip. Give at least four recordings.")
    rng = np.random.default_rng(config.seed)
    counts = (config.episodes, config.episodes // 8, config.episodes // 8)
    bias = bias_of(clips["train"])
    console.say(f"Simulating {sum(counts):,} episodes of {config.steps:,} steps")
    episodes = {name: simulate(rng, body, clips[name], n, config, bias) for name, n in zip(SPLITS, counts, strict=True)}
    notes = {"config": config.model_dump(), "reproduction_error": reproduction_error(body, clips["train"][:_BATCH])}
    return Dataset(body, clips, episodes, notes)


def _recordings_hash(mocap: Path | None) -> str:
    """Of their names, contents and rates. A dataset that is kept among them is not one of them."""
    return hash_of(
        (path.relative_to(mocap).as_posix(), rate, [*filter(None, map(content_hash, [path, *companions(path)]))])
        for path, rate in (find_recordings(mocap) if mocap else {}).items()
        if mocap and not (path.suffix == ".npz" and path.with_name(LABEL).exists())
    )


def dataset_from(body: Body, mocap: Path | None, config: DatasetConfig) -> Dataset:
    """From a folder of recordings, or from generated motion."""
    values = config.episodes * (config.steps + 1) * (3 * body.dof + 2 * len(body.joints))  # as in `Episodes`
    size = 2 * values * np.dtype(np.float32).itemsize  # twice, while the batches are joined
    check_memory(size, f"{config.episodes:,} episodes of {config.steps:,} steps", "Lower --episodes or --steps")
    recordings = _recordings_hash(mocap)
    clips, skipped = clips_by_split(body, mocap)
    dataset = build_dataset(body, clips, config)
    return replace(dataset, notes=dataset.notes | {"skipped": skipped, "recordings": recordings})


def check_made_from(folder: Path, mocap: Path | None, config: DatasetConfig) -> None:
    """Refuse a stored dataset that `dataset_from` would not make again."""
    label, recordings = read_dataset_label(folder), _recordings_hash(mocap)
    if changed := config.differences(label["notes"]["config"]):
        raise InputError(f"{folder} was made with other settings: {', '.join(changed.values())}. {_RESUME_ALIKE}")
    if "recordings" in label["notes"]:
        same = label["notes"]["recordings"] == recordings
    else:  # only the clips' names were kept; one from a file of several is named `file/part`
        names = [Path(name) for part in label["clips"].values() for name in part]
        files = {path.relative_to(mocap) for path in find_recordings(mocap)} if mocap else set()
        same = all(
            files & {name, *name.parents} if mocap else not name.suffix and not name.parent.name for name in names
        )
    if not same:
        raise InputError(f"{folder} was made from other motion than {mocap or 'the generated'}. {_RESUME_ALIKE}")
