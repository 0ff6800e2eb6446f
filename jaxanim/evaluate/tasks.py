"""Reaching, recovering from pushes, holding still and surviving nonsense, from held-out poses."""

from functools import partial

import numpy as np

from jaxanim.arrays import take
from jaxanim.control.controller import Controller
from jaxanim.control.goal import within_reach
from jaxanim.control.paths import reach_paths
from jaxanim.control.push import Load
from jaxanim.evaluate.tracking import Trials
from jaxanim.evaluate.trials import WORLDS, Request, Subjects, distance, in_model
from jaxanim.motion import variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import film
from jaxanim.motion.learned import Learned

_FRAMES = 3 * CONTROL_HZ
_DEADLINE = round(1.5 * CONTROL_HZ)
HELD_FRAMES, TARGET_SPREADS = 63 * CONTROL_HZ, (1.2, 3.0)
_REACHED, _RECOVERED, AT_REST = 0.02, 0.05, 0.01
_PUSH_FRAME = CONTROL_HZ // 2
_PUSH_LEVELS = (1 / 3, 2 / 3, 1.0)
"""Shares of a firm push."""


def _moments(rng: np.random.Generator, trials: Trials, chosen: np.ndarray) -> np.ndarray:
    return rng.integers(trials.real.sum(axis=1)[chosen])


def held_out_poses(rng: np.random.Generator, body: Body, trials: Trials, count: int) -> tuple[Subjects, np.ndarray]:
    """People in random moments of their recordings, and their recorded wrists at other moments."""
    chosen = rng.choice(len(trials.real), count, p=trials.real.sum(axis=1) / trials.real.sum())
    subjects = Subjects.sight(
        rng,
        body,
        take(trials.subjects.figure, chosen),
        trials.angles[chosen, _moments(rng, trials, chosen)],
        trials.subjects.bias,
    )
    return subjects, trials.pose[chosen, _moments(rng, trials, chosen)][:, body.effector_index]


def _holding(body: Body, subjects: Subjects, frames: int) -> np.ndarray:
    return np.repeat(subjects.pose[:, None, body.effector_index], frames, axis=1)


def measure_reaching(policy: Controller, model: Learned, subjects: Subjects, targets: np.ndarray) -> dict[str, float]:
    """A target is reached if the wrist is within 2% of it from 1.5 s to 3 s."""
    body, seconds = model.body, np.arange(_FRAMES) / CONTROL_HZ
    people = zip(np.asarray(subjects.figure.scales), subjects.pose, targets, strict=True)
    request = Request(np.stack([reach_paths(body, *person, seconds) for person in people]))
    figures: dict[str, float] = {}
    for suffix, world in WORLDS.items():
        wrists = world(policy, model, subjects, request).pose[:, _DEADLINE:, body.effector_index]
        worst = distance(wrists, targets[:, None]).max(axis=1)
        figures |= {
            f"reach_success{suffix}": (worst <= _REACHED).mean(),
            f"reach_error{suffix}": worst.mean(),
        }
    return figures


def measure_pushes(
    rng: np.random.Generator, policy: Controller, model: Learned, subjects: Subjects
) -> dict[str, float]:
    """Each person holds their wrists still, and is pushed at one joint in one direction, at three strengths."""
    body, trials = model.body, np.arange(len(subjects.pose))
    firm = variety.firm_pushes(body)
    joints = np.resize(np.flatnonzero(firm), len(trials))
    bearings = rng.uniform(0, 2 * np.pi, len(trials))
    directions = np.stack([np.cos(bearings), np.sin(bearings)], axis=1)
    watched = (joints[:, None] == np.arange(len(firm))) | np.isin(body.joints, body.effectors)
    figures, peaks = {}, {}
    for suffix, world in WORLDS.items():
        runs = []
        for level in _PUSH_LEVELS:
            load = Load.none(body, len(trials), _FRAMES)
            for trial, (joint, direction) in enumerate(zip(joints.tolist(), directions, strict=True)):
                force = level * firm[joint] * direction
                take(load, trial).add_force(joint, force, _PUSH_FRAME / CONTROL_HZ, variety.PUSH_SECONDS)
            pose = world(policy, model, subjects, Request(_holding(body, subjects, _FRAMES), load=load)).pose
            runs.append(pose[:, _PUSH_FRAME:] - pose[:, _PUSH_FRAME, None])
        shifts = np.stack(runs)  # level, trial, frame, joint, xy
        left = np.linalg.norm(shifts[:, :, _DEADLINE:], axis=-1).max(axis=2) * watched
        pushed = shifts[:, trials, :, joints].transpose(1, 0, 2, 3)
        peaks[suffix] = np.linalg.norm(pushed, axis=-1).max(axis=-1)
        along = np.einsum("ltfx,tx->ltf", pushed, directions).max(axis=-1)
        figures[f"push_recovery{suffix}"] = (left.max(axis=-1) <= _RECOVERED).mean()
        figures[f"push_deflection{suffix}"] = peaks[suffix][-1].mean()
        figures[f"harder_push_goes_further{suffix}"] = (np.diff(along, axis=0, prepend=0) > 0).all(axis=0).mean()
    return figures | {"push_deflection_gap": np.abs(peaks[""] - peaks["_true"]).sum() / peaks["_true"].sum()}


def measure_drift(policy: Controller, model: Learned, subjects: Subjects) -> dict[str, float]:
    """How far keypoints move in a minute with no goal: from the first frame, and after settling for 2 s."""
    request = Request(_holding(model.body, subjects, 60 * CONTROL_HZ), active=model.body.grounded[None])
    figures: dict[str, float] = {}
    for suffix, world in WORLDS.items():
        pose = world(policy, model, subjects, request).pose[:, :, 1:]
        figures[f"hold_error{suffix}"] = distance(pose[:, -1], pose[:, 0]).mean()
        figures[f"hold_drift{suffix}"] = distance(pose[:, -1], pose[:, 2 * CONTROL_HZ]).mean()
    return figures


def measure_settling(
    rng: np.random.Generator, policy: Controller, model: Learned, subjects: Subjects
) -> dict[str, float]:
    """One wrist, or in a third of trials both, is sent anywhere in or far beyond reach, and held for a minute.

    A body is at rest if no keypoint moves by 1% from 3 s on.
    """
    body, seconds, paths = model.body, np.arange(HELD_FRAMES) / CONTROL_HZ, []
    sent = np.pad(np.resize([[1, 0], [0, 1], [1, 1]], (len(subjects.pose), 2)), [(0, 0), (0, body.grounded.sum())]) > 0
    for scales, pose, limbs in zip(np.asarray(subjects.figure.scales), subjects.pose, sent, strict=True):
        places = rng.uniform(-1, 1, (len(limbs), 2)) * rng.choice(TARGET_SPREADS) + pose[body.joints.index("chest")]
        ends = np.where(
            limbs[:, None], within_reach(body, scales, pose, places[None], held=True)[0], pose[body.effector_index]
        )
        paths.append(reach_paths(body, scales, pose, ends, seconds))
    request, figures = Request(np.stack(paths), sent | body.grounded), {}
    for suffix, world in WORLDS.items():
        pose = world(policy, model, subjects, request).pose[:, _FRAMES:]
        figures[f"at_rest{suffix}"] = (distance(pose, pose[:, :1]).max(axis=(1, 2)) < AT_REST).mean()
    return figures


def measure_abuse(
    rng: np.random.Generator, policy: Controller, model: Learned, subjects: Subjects, episodes: int
) -> dict[str, float]:
    """Targets that leap about far out of reach, under forces and torques of up to thousands of times a firm push."""
    body, count, broken, stretch = model.body, len(subjects.pose), 0, 0.0
    rounds = -(-episodes // count)
    for _ in range(rounds):
        draw = partial(_wild, rng, count)
        path = within_reach(
            body, np.asarray(subjects.figure.scales), subjects.pose, draw(len(body.effectors), 2, top=2)
        )
        load = Load(*(draw(len(body.joints), 3, top=6).astype(np.float32) for _ in range(2)))
        state = in_model(
            policy, model, subjects, Request(path, rng.random((count, len(body.effectors))) < 0.8, load=load)
        )
        broken += (~np.isfinite(state.pose).all(axis=(1, 2, 3))).sum()
        rigid = np.asarray(film(subjects.lifted.figure.camera, state.memory.points))
        drawn = state.pose / np.asarray(subjects.lifted.size)[:, None, None, None]
        excess = distance(drawn[:, :, 1:], drawn[:, :, body.parents]) - distance(
            rigid[:, :, 1:], rigid[:, :, body.parents]
        )
        stretch = max(stretch, np.nanmax(excess))
    return {"wild_episodes": rounds * count, "wild_episodes_broken": broken, "largest_stretch": stretch}


def _wild(rng: np.random.Generator, count: int, *shape: int, top: int) -> np.ndarray:
    """Values that change ten times in an episode, on a scale that differs by episode from 1 to 10**top."""
    values = rng.normal(size=(count, 10, *shape)) * 10 ** rng.uniform(0, top, (count, 1, 1, 1))
    return np.repeat(values, _FRAMES // 10, axis=1)
