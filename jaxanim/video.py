"""`animate`: a person and a scene in, a video out. Frames are made in fixed chunks, so memory stays flat."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import Array, Float, UInt8
from scipy.interpolate import make_interp_spline

from jaxanim import console, devices
from jaxanim.algorithm import Actor, Models
from jaxanim.arrays import singles, take
from jaxanim.control.advance import Cue, perform
from jaxanim.control.goal import WINDOW
from jaxanim.control.policy import Character, Portrait
from jaxanim.fleet import Fleet
from jaxanim.formats.files import staged
from jaxanim.formats.tables import write_poses
from jaxanim.formats.video import Frame, write_video
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.person import Canvas, Person
from jaxanim.picture.painter import Painter, to_rgb
from jaxanim.scene import Push, Scene, Torque, Track

STEPS = 32
"""Control steps from one call of the compiled motion."""
TARGET_GREEN, WRIST_RED = (40, 220, 70), (240, 40, 40)
_HAND = 0.45
"""Room to leave around each keypoint when the picture is extended, in torso lengths."""


@jax.jit
def _move(models: Models, portrait: Portrait, start: Character, cues: Cue) -> tuple[Character, Array]:
    """The character after the cues, and each keypoint's x, y and depth before each."""
    end, characters = perform(models.policy, models.dynamics, portrait.figure, portrait, start, cues)
    depth = jax.vmap(portrait.figure.camera.view)(characters.state.memory.points)[..., 2:]
    return end, jax.numpy.concatenate([characters.state.pose, depth], axis=-1)


def mark(frame: Frame, points: Float[np.ndarray, "_ 2"], colour: tuple[int, int, int], radius: float) -> None:
    """Draw a dot at each point that is given and near the frame."""
    for point in points[(np.abs(points) < 1e5).all(axis=1)]:
        cv2.circle(
            frame,
            np.round(16 * point).astype(int).tolist(),
            round(16 * radius),
            colour,
            -1,
            cv2.LINE_AA,
            shift=4,
        )


class Video:
    """Made by `animate`. Nothing is drawn until `save`, `frames` or iteration asks."""

    def __init__(self, person: Person, scene: Scene, models: Models, fleet: Fleet | None = None) -> None:
        self._fleet = fleet or Fleet.of()
        self.person, self.scene, self.models, self.fps = person, scene, models, scene.fps
        self._body = body = models.dynamics.body
        self._stance = person.stance(models.dynamics)
        self._goal = scene.goal_for(body, self._stance, person.size)
        self.times = np.arange(max(round(scene.duration * scene.fps), 1)) / scene.fps
        steps = STEPS * math.ceil((self.times[-1] * CONTROL_HZ + 1 - 1e-6) / STEPS)
        self.cues = take(scene.cues(body, self._stance, self._goal, steps + int(WINDOW[-1]) + 1), slice(steps))
        self.start = self._stance.start

    def __len__(self) -> int:
        return len(self.times)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names along the second axis of `poses`."""
        return self._body.joints

    @cached_property
    def poses(self) -> Float[np.ndarray, "frame joint 2"]:
        """In the photo's pixels."""
        return self._stance.to_photo(self._motion[..., :2])

    @property
    def depths(self) -> Float[np.ndarray, "frame joint"]:
        """Torso lengths behind the pelvis."""
        return self._motion[..., 2]

    @cached_property
    def targets(self) -> Float[np.ndarray, "frame effector 2"]:
        """In the photo's pixels; NaN for a wrist with no goal."""
        if self._goal is None:
            return np.full((len(self), len(self._body.effectors), 2), np.nan)
        return self._goal.points(self._body, self.times)

    @cached_property
    def frames(self) -> UInt8[np.ndarray, "frame height width 3"]:
        """All of them, in memory. Iterate over the video instead to get them one by one."""
        return np.fromiter(self, np.dtype((np.uint8, self._staged[1].picture.shape)), len(self))

    @property
    def shortfall(self) -> dict[str, float]:
        """How far each wrist with a goal ends from its target, in the photo's pixels."""
        gaps = np.linalg.norm(self.poses[-1, self._body.effector_index] - self.targets[-1], axis=-1)
        return {name: float(gap) for name, gap in zip(self._body.effectors, gaps, strict=True) if not np.isnan(gap)}

    @property
    def leaves_frame(self) -> bool:
        """Whether a wrist that starts in the picture goes out of it."""
        canvas = self._staged[1]
        wrists = self.poses[:, self._body.effector_index] * canvas.scale + canvas.shift
        inside = ((wrists >= 0) & (wrists < canvas.size)).all(axis=-1)
        return bool((inside[0] & ~inside).any())

    @property
    def torso(self) -> float:
        """The person's torso length, in the photo's pixels."""
        return self._stance.torso

    @property
    def size(self) -> tuple[int, int]:
        return self._staged[1].size

    @property
    def actor(self) -> Actor:
        """With `models`, `start` and `cues`, the arguments of `synthesize`."""
        return self._staged[0].replace(rig=jax.device_get(self._painter.rig))

    def __iter__(self) -> Iterator[Frame]:
        for chunk in self._chunks():
            yield from chunk

    def save(self, path: Path | str) -> None:
        """To .mp4, .webm or .gif, or to a folder of PNG frames if the name has no suffix."""
        chunks = console.track(self._chunks(), "Drawing", math.ceil(len(self) / self._painter.chunk))
        write_video(Path(path), chunks, self.size, self.fps)

    def save_poses(self, path: Path | str) -> None:
        with staged(Path(path)) as draft:
            write_poses(draft, self.joints, self.poses, self.fps)

    def _chunked_cues(self) -> Iterator[Cue]:
        return (take(self.cues, slice(first, first + STEPS)) for first in range(0, len(self.cues.noise), STEPS))

    @cached_property
    def _motion(self) -> Float[np.ndarray, "frame joint 3"]:
        character, parts = self.start, []
        for cues in self._chunked_cues():
            character, part = _move(self.models.replace(generator=None), self._stance.portrait, character, cues)
            parts.append(np.asarray(part))
        steps = np.concatenate(parts)
        return singles(make_interp_spline(np.arange(len(steps)) / CONTROL_HZ, steps, k=1)(self.times))

    @cached_property
    def _staged(self) -> tuple[Actor, Canvas]:
        cover = None
        if self.scene.extend:
            moving = self.poses[:, np.append(self._body.index("head"), self._body.limb_joints)]
            stays = np.ptp(moving, axis=0).max(axis=-1) < 0.2 * self.torso  # a hand cut by the frame may stay so
            points = np.vstack([moving[:, ~stays].reshape(-1, 2), self.poses[:1, self._body.joints.index("chest")]])
            cover = np.stack([points.min(axis=0) - _HAND * self.torso, points.max(axis=0) + _HAND * self.torso])
        return self.person.stage(self._body, self._stance, self.scene.size, cover)

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self._staged[0].rig, self.models.generator, self._fleet)

    def _chunks(self) -> Iterator[Iterator[Frame]]:
        actor, canvas = self._staged
        dots = (
            [(self.targets, TARGET_GREEN, 0.06), (self.poses[:, self._body.effector_index], WRIST_RED, 0.035)]
            if self.scene.overlay
            else []
        )

        def finish(window: np.ndarray, number: int) -> Frame:
            frame = canvas.with_window(to_rgb(window))
            for points, colour, radius in dots:
                mark(
                    frame,
                    points[number] * canvas.scale + canvas.shift,
                    colour,
                    radius * self.torso * canvas.scale,
                )
            return frame

        def finished(first: int, windows: Array) -> Iterator[Frame]:
            """Lazy, so that the next chunk is under way while the encoder waits for this one."""
            yield from map(finish, np.asarray(windows), range(first, len(self)))

        keypoints = actor.rig.keypoints + actor.torso * (self._motion[..., :2] - actor.portrait.pose)
        chunks = self._painter.chunks(np.asarray(keypoints), self.depths)
        return map(finished, range(0, len(self), self._painter.chunk), chunks)


@cache
def _shipped_models() -> Models:
    return Models.load()


def animate(
    person: Person,
    goal: Track | None = None,
    pushes: Sequence[Push | Torque] = (),
    *,
    seconds: float | None = None,
    fps: float = CONTROL_HZ,
    size: int | None = None,
    extend: bool = False,
    overlay: bool = False,
    sample: bool = False,
    seed: int = 0,
    models: Models | None = None,
) -> Video:
    """The keywords are those of `jaxanim animate`. `models` defaults to the shipped weights."""
    devices.keep_compiled_programs()
    scene = Scene(goal, tuple(pushes), seconds, fps, size, extend, overlay, sample, seed)
    return Video(person, scene, models or _shipped_models())
