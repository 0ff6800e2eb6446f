"""How closely a policy follows recorded wrists, and how human it looks doing so."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxanim.arrays import AnyArray, singles
from jaxanim.control.policy import Policy
from jaxanim.evaluate.baseline import simulate_3d
from jaxanim.evaluate.trials import WORLDS, Cast, Script, distance, in_simulator
from jaxanim.motion import posture, variety
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.figure import Camera, Figure, film, rollout
from jaxanim.motion.fit import PHOTO_NEARNESS
from jaxanim.motion.kinematics import keypoints_of_motion
from jaxanim.motion.learned import Learned
from jaxanim.motion.retarget import Clip
from jaxanim.train.simulate import reproduce

TRIAL_FRAMES = 10 * CONTROL_HZ
THREE_QUARTERS = 0.6
"""Radians of camera yaw."""
CHILD = {"head": 1.35, "shoulder": 0.9, "elbow": 0.88, "wrist": 0.88}
"""A young child's bone lengths over the table's, at equal torso length."""
BACKWARDS = np.radians(-5)
INSIDE = 0.1
"""An intrusion deeper than this puts a limb's centre line well inside the trunk."""


@dataclass(frozen=True)
class Takes:
    """Every clip, cut into trials of up to 10 s, each seen from the front and from three-quarters."""

    cast: Cast
    names: list[str]
    angles: Float[np.ndarray, "trial frame dof"]
    pose: Float[np.ndarray, "trial frame joint 2"]
    """As recorded."""
    real: Bool[np.ndarray, "trial frame"]
    """False where a short trial is padded."""

    @classmethod
    def of(cls, rng: np.random.Generator, body: Body, clips: list[Clip]) -> "Takes":
        cuts = [
            (clip, frames[0] + np.arange(TRIAL_FRAMES), frames[-1])
            for clip in clips
            for frames in np.array_split(np.arange(len(clip.angles)), -(-len(clip.angles) // TRIAL_FRAMES))
        ]
        yaw = np.concatenate([np.zeros(len(cuts)), np.resize([THREE_QUARTERS, -THREE_QUARTERS], len(cuts))], dtype="f4")
        cuts *= 2
        camera = Camera(yaw, np.zeros_like(yaw), np.full_like(yaw, PHOTO_NEARNESS))
        figure = Figure(np.stack([clip.scales for clip, _, _ in cuts]), camera)
        angles = np.stack([clip.angles[frames.clip(max=last)] for clip, frames, last in cuts])
        points = np.stack([clip.points[frames.clip(max=last)] for clip, frames, last in cuts])
        real = np.stack([frames <= last for _, frames, last in cuts])
        names = [clip.name for clip, _, _ in cuts]
        return cls(Cast.sight(rng, body, figure, angles[:, 0]), names, angles, np.asarray(film(camera, points)), real)

    def as_children(self, rng: np.random.Generator, body: Body) -> "Takes":
        scales = singles([CHILD.get(bone.tip.rpartition("_")[2], 1) for bone in body.bones])
        figure = self.cast.figure.replace(scales=np.tile(scales, (len(self.names), 1)))
        pose = np.asarray(film(figure.camera, keypoints_of_motion(body, figure.scales, self.angles)))
        return Takes(Cast.sight(rng, body, figure, self.angles[:, 0]), self.names, self.angles, pose, self.real)

    def error(self, pose: AnyArray, joints: np.ndarray) -> float:
        return float(distance(pose, self.pose)[self.real][:, joints].mean())

    def jerk_ratio(self, pose: AnyArray, joints: np.ndarray) -> float:
        def jerk(pose: AnyArray) -> float:
            return float(np.linalg.norm(np.diff(pose, 3, axis=1), axis=-1)[self.real[:, 3:]][:, joints].mean())

        return jerk(pose) / jerk(self.pose)


def measure_tracking(policy: Policy, model: Learned, takes: Takes) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """The figures, and each method's poses by its figures' suffix."""
    body, cast = model.body, takes.cast
    wrists, elbows = body.effector_index, body.limb_joints[:, 1]
    script = Script(takes.pose[:, :, wrists])
    states = {suffix: world(policy, model, cast, script) for suffix, world in WORLDS.items()}
    poses = {suffix: np.asarray(state.pose) for suffix, state in states.items()}
    poses["_3d_baseline"] = simulate_3d(body, cast.figure, cast.angles, script.path)
    poses["_still"] = np.broadcast_to(takes.pose[:, :1], takes.pose.shape)
    figures = {}
    for suffix, pose in poses.items():
        figures[f"tracking_error{suffix}"] = takes.error(pose, wrists)
        figures[f"elbow_error{suffix}"] = takes.error(pose, elbows)
        figures[f"head_error{suffix}"] = takes.error(pose, body.index("head"))
        figures[f"jerk_ratio{suffix}"] = takes.jerk_ratio(pose, wrists)
    for suffix, state in states.items():
        bends = np.asarray(state.memory.angles)[takes.real][:, np.isin(body.hinge_bones, wrists - 1)]
        depths = jax.vmap(partial(posture.intrusion, body))(np.asarray(state.memory.points)[takes.real])
        figures[f"elbows_backwards{suffix}"] = float((bends < BACKWARDS).mean())
        figures[f"arms_inside_trunk{suffix}"] = float((depths > INSIDE).mean())
    return figures, poses


def measure_conditions(rng: np.random.Generator, policy: Policy, model: Learned, takes: Takes) -> dict[str, float]:
    """Tracking error in the true simulator under harder or different conditions."""
    wrists = model.body.effector_index
    path, children = takes.pose[:, :, wrists], takes.as_children(rng, model.body)
    conditions = {
        "no_look_ahead": (takes, Script(path, known=False), wrists),
        "noisy_paths": (takes, Script(path + rng.normal(0, variety.DETECTOR_ERROR, path.shape)), wrists),
        "one_wrist": (takes, Script(path, active=(wrists == wrists[0])[None]), wrists[:1]),
        "children": (children, Script(children.pose[:, :, wrists]), wrists),
    }
    return {
        f"tracking_error_{name}_true": own.error(in_simulator(policy, model, own.cast, script).pose, joints)
        for name, (own, script, joints) in conditions.items()
    }


def replay_errors(model: Learned, takes: Takes) -> Float[np.ndarray, "step"]:
    """The model's wrist error at each step of the first second, given the simulator's torques and no feedback."""
    body, figure = model.body, takes.cast.figure
    angles, _, torques = reproduce(body, np.asarray(figure.scales), takes.angles[:, : CONTROL_HZ + 1])

    def replay(figure: Figure, angles: AnyArray, torques: AnyArray) -> AnyArray:
        return rollout(model, figure, model.start(figure, angles), torques).pose

    truth = film(figure.camera, keypoints_of_motion(body, figure.scales, angles))
    errors = distance(jax.jit(jax.vmap(replay))(figure, angles[:, 0], torques), truth[:, 1:])
    return errors[..., body.effector_index].mean(axis=(0, 2))
