"""How closely a policy follows recorded wrists, and how human it looks doing so."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxanim.arrays import AnyArray, singles
from jaxanim.control.controller import Controller
from jaxanim.data.simulate import reproduce
from jaxanim.evaluate.baseline import BALANCED, FOR_WRISTS, simulate_3d
from jaxanim.evaluate.trials import WORLDS, Request, Subjects, distance, in_simulator
from jaxanim.motion import posture, variety
from jaxanim.motion.bias import Bias, as_detected
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Camera, Figure, film, rollout
from jaxanim.motion.fit import PHOTO_NEARNESS
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.learned import Learned
from jaxanim.motion.retarget import Clip, sightings_of

TRIAL_FRAMES = 10 * CONTROL_HZ
THREE_QUARTERS = 0.6
"""Radians of camera yaw."""
CHILD = {"head": 1.35, "shoulder": 0.9, "elbow": 0.88, "wrist": 0.88}
"""A young child's bone lengths over the table's, at equal torso length."""
BACKWARDS = np.radians(-5)
INSIDE = 0.1
"""An intrusion deeper than this puts a limb's centre line well inside the trunk."""


@dataclass(frozen=True)
class Trials:
    """Every clip, cut into trials of up to 10 s, each seen from the front and from three-quarters."""

    subjects: Subjects
    names: list[str]
    angles: Float[np.ndarray, "trial frame dof"]
    pose: Float[np.ndarray, "trial frame joint 2"]
    """As recorded."""
    real: Bool[np.ndarray, "trial frame"]
    """False where a short trial is padded."""

    @classmethod
    def of(
        cls, rng: np.random.Generator, body: Body, clips: list[Clip], bias: Bias | None = None, most: int | None = None
    ) -> "Trials":
        cuts = [
            (clip, frames[0] + np.arange(TRIAL_FRAMES), frames[-1])
            for clip in clips
            for frames in np.array_split(np.arange(len(clip.angles)), -(-len(clip.angles) // TRIAL_FRAMES))
        ]
        cuts = cuts[:: -(-2 * len(cuts) // most)] if most else cuts
        yaw = np.concatenate([np.zeros(len(cuts)), np.resize([THREE_QUARTERS, -THREE_QUARTERS], len(cuts))], dtype="f4")
        cuts *= 2
        camera = Camera(yaw, np.zeros_like(yaw), np.full_like(yaw, PHOTO_NEARNESS))
        figure = Figure(np.stack([clip.scales for clip, _, _ in cuts]), camera)
        angles = np.stack([clip.angles[frames.clip(max=last)] for clip, frames, last in cuts])
        points = np.stack([clip.points[frames.clip(max=last)] for clip, frames, last in cuts])
        real = np.stack([frames <= last for _, frames, last in cuts])
        names = [clip.name for clip, _, _ in cuts]
        return cls(
            Subjects.sight(rng, body, figure, angles[:, 0], bias),
            names,
            angles,
            as_detected(bias, film(camera, points)),
            real,
        )

    def as_children(self, rng: np.random.Generator, body: Body) -> "Trials":
        scales = singles([CHILD.get(bone.tip.rpartition("_")[2], 1) for bone in body.bones])
        figure = self.subjects.figure.replace(scales=np.tile(scales, (len(self.names), 1)))
        pose = as_detected(
            self.subjects.bias, film(figure.camera, keypoints_of_motion(body, figure.scales, self.angles))
        )
        return Trials(
            Subjects.sight(rng, body, figure, self.angles[:, 0], self.subjects.bias),
            self.names,
            self.angles,
            pose,
            self.real,
        )

    def error(self, pose: AnyArray, joints: np.ndarray) -> float:
        return float(distance(pose, self.pose)[self.real][:, joints].mean())

    def jerk_ratio(self, pose: AnyArray, joints: np.ndarray) -> float:
        def jerk(pose: AnyArray) -> float:
            return float(np.linalg.norm(np.diff(pose, 3, axis=1), axis=-1)[self.real[:, 3:]][:, joints].mean())

        return jerk(pose) / jerk(self.pose)


def measure_tracking(
    policy: Controller, model: Learned, trials: Trials
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The figures, and each method's poses by its figures' suffix."""
    body, subjects = model.body, trials.subjects
    (_, elbows, wrists), (_, knees, ankles) = (body.limb_joints[limbs].T for limbs in (~body.grounded, body.grounded))
    request = Request(trials.pose[:, :, body.effector_index])
    states = {suffix: world(policy, model, subjects, request) for suffix, world in WORLDS.items()}
    poses = {suffix: np.asarray(state.pose) for suffix, state in states.items()}
    poses["_3d_baseline"], for_wrists = (
        as_detected(subjects.bias, simulate_3d(body, subjects.figure, subjects.angles, request.path, weights))
        for weights in (BALANCED, FOR_WRISTS)
    )
    poses["_still"] = np.broadcast_to(trials.pose[:, :1], trials.pose.shape)
    figures = {}
    for suffix, pose in poses.items():
        figures[f"tracking_error{suffix}"] = trials.error(pose, wrists)
        figures[f"elbow_error{suffix}"] = trials.error(pose, elbows)
        if len(ankles):
            figures[f"ankle_error{suffix}"] = trials.error(pose, ankles)
            figures[f"knee_error{suffix}"] = trials.error(pose, knees)
        figures[f"head_error{suffix}"] = trials.error(pose, body.index("head"))
        figures[f"jerk_ratio{suffix}"] = trials.jerk_ratio(pose, wrists)
    figures["tracking_error_tuned_for_wrists_3d_baseline"] = trials.error(for_wrists, wrists)
    for suffix, state in states.items():
        backwards = np.asarray(state.memory.angles)[trials.real] < BACKWARDS
        depths = jax.vmap(partial(posture.intrusion, body))(np.asarray(state.memory.points)[trials.real])
        for name, ends in {"elbows": wrists, "knees": ankles}.items():
            if len(ends):
                figures[f"{name}_backwards{suffix}"] = float(backwards[:, np.isin(body.hinge_bones, ends - 1)].mean())
        figures[f"arms_inside_trunk{suffix}"] = float((depths[:, : len(wrists)] > INSIDE).mean())
    return figures, poses


def measure_conditions(
    rng: np.random.Generator, policy: Controller, model: Learned, trials: Trials
) -> dict[str, float]:
    """Tracking error in the true simulator under harder or different conditions."""
    ends, feet = model.body.effector_index, model.body.grounded
    wrists = ends[~feet]
    path, children = trials.pose[:, :, ends], trials.as_children(rng, model.body)
    conditions = {
        "no_look_ahead": (trials, Request(path, known=False), wrists),
        "noisy_paths": (trials, Request(path + rng.normal(0, variety.DETECTOR_ERROR, path.shape)), wrists),
        "one_wrist": (trials, Request(path, active=(feet | (ends == ends[0]))[None]), wrists[:1]),
        "children": (children, Request(children.pose[:, :, ends]), wrists),
    }
    return {
        f"tracking_error_{name}_true": tried.error(in_simulator(policy, model, tried.subjects, request).pose, joints)
        for name, (tried, request, joints) in conditions.items()
    }


def measure_posture(policy: Controller, model: Learned, trials: Trials) -> dict[str, float]:
    """Tracking when elbows, knees, neck and head have goals too."""
    body, figures = model.body, dict[str, float]()
    request = Request(trials.pose[:, :, body.effector_index], posture=trials.pose[:, :, body.posture_index])
    (_, elbows, wrists), knees = body.limb_joints[:2].T, body.limb_joints[2:, 1]
    parts = {"tracking": wrists, "elbow": elbows, "knee": knees, "head": body.index("head")}
    for suffix, world in WORLDS.items():
        pose = world(policy, model, trials.subjects, request).pose
        figures |= {
            f"{name}_error_with_posture{suffix}": trials.error(pose, part) for name, part in parts.items() if len(part)
        }
    return figures


def measure_planting(policy: Controller, model: Learned, trials: Trials) -> dict[str, float]:
    """How far feet with no goal stray while the wrists track: the mean of each trial's furthest, after 0.5 s."""
    body, figures = model.body, {}
    path, ankles = trials.pose[:, :, body.effector_index], body.effector_index[body.grounded]
    path[:, :, body.grounded] = trials.subjects.pose[:, None, ankles]
    for suffix, world in WORLDS.items():
        pose = world(policy, model, trials.subjects, Request(path)).pose[:, CONTROL_HZ // 2 :, ankles]
        figures[f"foot_slide{suffix}"] = distance(pose, trials.subjects.pose[:, None, ankles]).max(axis=1).mean()
    return figures


def measure_keypoints(model: Learned, trials: Trials, clips: list[Clip]) -> dict[str, float]:
    """How far the model's 2D wrists lie from the detected ones in the same pose, and how far projected joints do."""
    body, figure, angles = model.body, trials.subjects.figure, trials.angles[:, ::5]
    decoded = jax.jit(jax.vmap(jax.vmap(model.start, (None, 0))))(figure, angles).pose
    projected = film(figure.camera, keypoints_of_motion(body, figure.scales, angles))
    detected = as_detected(trials.subjects.bias, projected)
    errors = {
        "keypoint_error": distance(decoded, detected),
        "keypoint_error_3d_baseline": distance(projected, detected),
    }
    if len(sightings := sightings_of(clips)):
        ideal, real = sightings.swapaxes(0, 1)
        errors["keypoint_error_true"] = distance(as_detected(trials.subjects.bias, ideal), real)
    return {name: error[..., body.effector_index].mean() for name, error in errors.items()}


def replay_errors(model: Learned, trials: Trials) -> Float[np.ndarray, "step"]:
    """The model's wrist error at each step of the first second, given the simulator's torques and no feedback."""
    body, figure = model.body, trials.subjects.figure
    angles, _, torques = reproduce(body, np.asarray(figure.scales), trials.angles[:, : CONTROL_HZ + 1])

    def replay(figure: Figure, angles: AnyArray, torques: AnyArray) -> AnyArray:
        return rollout(model, figure, model.start(figure, angles), torques).pose

    truth = as_detected(trials.subjects.bias, film(figure.camera, keypoints_of_motion(body, figure.scales, angles)))
    errors = distance(jax.jit(jax.vmap(replay))(figure, angles[:, 0], torques), truth[:, 1:])
    return errors[..., body.effector_index].mean(axis=(0, 2))
