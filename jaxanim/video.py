"""`animate`: a person and a scene in, a video out. Frames are made in fixed chunks, so memory stays flat."""

import base64
import copy
import math
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim import console, devices
from jaxanim.algorithm import Actor, Models
from jaxanim.arrays import AnyArray, take
from jaxanim.backdrop import PHOTO, TRANSPARENT, unmixed
from jaxanim.control.goal import WINDOW
from jaxanim.errors import InputError
from jaxanim.fleet import Fleet
from jaxanim.formats import openpose
from jaxanim.formats.files import staged
from jaxanim.formats.tables import write_table
from jaxanim.formats.video import Frame, write_video
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.moves import Move, Push, Torque
from jaxanim.person import Person
from jaxanim.picture.painter import chunk_for
from jaxanim.rehearsal import STEPS, Performance, rehearse
from jaxanim.rig.raster import mark
from jaxanim.scene import Scene
from jaxanim.stage import Canvas, Stage
from jaxanim.stance import stance_of

TARGET_GREEN, WRIST_RED = (40, 220, 70), (240, 40, 40)
_HAND = 0.45
"""Room to leave around each keypoint when the picture is extended, in torso lengths."""


class Video:
    """Made by `animate`. Nothing is drawn until `save`, `frames` or iteration asks."""

    def __init__(self, person: Person, scene: Scene, models: Models, fleet: Fleet | None = None) -> None:
        self.person, self.models, self._fleet, self._body = person, models, fleet or Fleet.of(), models.dynamics.body
        scene.duration(self._body)  # refuses a bad scene before any long work
        self._stance, self._stages = stance_of(person, models.dynamics), dict[tuple, Stage]()
        self.start = self._stance.start
        self._take_on(scene)

    def _take_on(self, scene: Scene) -> None:
        self.scene, self.fps = scene, scene.fps
        self.times = np.arange(max(round(scene.duration(self._body) * scene.fps), 1)) / scene.fps
        steps = STEPS * math.ceil((self.times[-1] * CONTROL_HZ + 2 - 1e-6) / STEPS)
        self._plan, cues = scene.plan(self._body, self._stance, self.person.size[0], steps + int(WINDOW[-1]) + 1)
        self.cues, self._performed = take(cues, slice(steps)), list[Performance]()
        self._frames: np.ndarray | None = None

    def again(self, scene: Scene) -> "Video":
        """The same person in another scene. The two share what was prepared for drawing."""
        other = copy.copy(self)
        other._take_on(scene)
        return other

    @staticmethod
    def rehearse(videos: Sequence["Video"]) -> None:
        """Compute the motion of videos that share their models, in batches."""
        parts = [(video._stance.portrait, video.start, video.cues) for video in videos]
        for video, performance in zip(videos, rehearse(videos[0].models, parts) if videos else (), strict=True):
            video._performed[:] = [performance]

    def _resampled(self, values: AnyArray) -> np.ndarray:
        """From control steps to frames."""
        steps = np.asarray(values)
        places = (self.times * CONTROL_HZ).round(6)
        first, share = places.astype(int), (places % 1).reshape(-1, *[1] * (steps.ndim - 1))
        return np.where(
            share > 0, (1 - share) * steps[first] + share * steps.take(first + 1, 0, mode="clip"), steps[first]
        )

    @property
    def _performance(self) -> Performance:
        if not self._performed:
            self.rehearse([self])
        return self._performed[0]

    def __len__(self) -> int:
        return len(self.times)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names along the second axis of `poses`."""
        return self._body.joints

    @property
    def poses(self) -> Float[np.ndarray, "frame joint 2"]:
        """In the photo's pixels."""
        return self._stance.to_photo(self._resampled(self._performance.pose))

    @property
    def depths(self) -> Float[np.ndarray, "frame joint"]:
        """Torso lengths behind the pelvis."""
        return self._resampled(self._performance.depth)

    @property
    def torques(self) -> Float[np.ndarray, "frame dof"]:
        """The motors', in N·m, without pushes."""
        return self._resampled(self._performance.torque)

    @property
    def targets(self) -> Float[np.ndarray, "frame effector 2"]:
        """In the photo's pixels; NaN for a wrist with no goal."""
        return self._stance.to_photo(self._resampled(self._plan.targets), self._body.effector_index)

    @property
    def frames(self) -> UInt8[np.ndarray, "frame height width channel"]:
        """All of them, in memory. Iterate over the video instead to get them one by one."""
        if self._frames is None:
            shape = (*self.size[::-1], 3 + (self.scene.background == TRANSPARENT))
            self._frames = np.fromiter(self, np.dtype((np.uint8, shape)), len(self))
        return self._frames

    @property
    def shortfall(self) -> dict[str, float]:
        """How far each wrist with a goal ends from its target, in the photo's pixels."""
        gaps = np.linalg.norm(self.poses[-1, self._body.effector_index] - self.targets[-1], axis=-1)
        return {name: float(gap) for name, gap in zip(self._body.effectors, gaps, strict=True) if not np.isnan(gap)}

    @property
    def tracking_error(self) -> float | None:
        """The mean distance of steered wrists and ankles from their paths, approaches included, in torso lengths."""
        steered = ~np.isnan(self.targets[..., 0])
        gaps = self._resampled(self._performance.pose)[:, self._body.effector_index] - self._resampled(self._plan.path)
        return float(np.linalg.norm(gaps, axis=-1)[steered].mean()) if steered.any() else None

    @property
    def leaves_frame(self) -> bool:
        """Whether a wrist that starts in the picture goes out of it."""
        wrists = self._canvas.from_photo(self.poses[:, self._body.effector_index])
        inside = np.asarray(((wrists >= 0) & (wrists < self.size)).all(axis=-1))
        return bool((inside[0] & ~inside).any())

    @property
    def torso(self) -> float:
        """The person's torso length, in the photo's pixels."""
        return self._stance.torso

    @property
    def size(self) -> tuple[int, int]:
        return self._canvas.size

    @property
    def actor(self) -> Actor:
        """With `models`, `start` and `cues`, the arguments of `synthesize`."""
        return jax.device_get(self._stage(self.scene.background).actor)

    def __iter__(self) -> Iterator[Frame]:
        for chunk in self._chunks():
            yield from chunk

    def save(self, path: Path | str) -> None:
        """To .mp4, .webm or .gif, or to a folder of PNG frames if the name has no suffix."""
        chunks = console.track(self._chunks(), "Drawing", math.ceil(len(self) / chunk_for(self._fleet)))
        write_video(Path(path), chunks, self.size, self.fps, self.scene.background == TRANSPARENT)

    def save_poses(self, path: Path | str) -> None:
        columns = [f"{joint}_{axis}" for joint in self.joints for axis in "xy"]
        with staged(Path(path)) as draft:
            write_table(draft, columns, self.times, self.poses.reshape(len(self), -1))

    def save_torques(self, path: Path | str) -> None:
        with staged(Path(path)) as draft:
            write_table(draft, self._body.hinge_names, self.times, self.torques)

    def save_openpose(self, path: Path | str) -> None:
        """In the video's pixels: a .json file of all frames, or a folder of one each if the name has no suffix."""
        openpose.write_openpose(Path(path), self._skeletons(), self.size)

    def encoded(self, kind: str = "mp4") -> bytes:
        """The bytes of an mp4, webm or gif file."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, f"video.{kind}"))
            return path.read_bytes()

    def _repr_html_(self) -> str:
        kind = "webm" if self.scene.background == TRANSPARENT else "mp4"
        data = base64.b64encode(self.encoded(kind)).decode()
        return f'<video controls loop muted autoplay src="data:video/{kind};base64,{data}"></video>'

    def _skeletons(self) -> openpose.Skeletons:
        joints = self.person.marks.points | dict(zip(self.joints, self.poses.swapaxes(0, 1), strict=True))
        return self._canvas.from_photo(openpose.skeletons(joints, self.torso))

    @property
    def _canvas(self) -> Canvas:
        cover = None
        if self.scene.extend:
            moving = self.poses[:, np.append(self._body.index("head"), self._body.limb_joints)]
            stays = np.ptp(moving, axis=0).max(axis=-1) < 0.2 * self.torso  # a hand cut by the frame may stay so
            points = np.vstack([moving[:, ~stays].reshape(-1, 2), self.poses[:1, self._body.joints.index("chest")]])
            cover = np.stack([points.min(axis=0) - _HAND * self.torso, points.max(axis=0) + _HAND * self.torso])
        return Canvas.of(self.person.size, self.scene.size, cover)

    def _stage(self, background: Path | str) -> Stage:
        key = self._canvas, background
        if key not in self._stages:
            for old in list(self._stages)[:-1]:
                del self._stages[old]
            generator, behind = self.models.generator, "black" if background == TRANSPARENT else background
            self._stages[key] = Stage(self.person, self._body, self._stance, key[0], behind, generator, self._fleet)
        return self._stages[key]

    def _chunks(self) -> Iterator[Iterator[Frame]]:
        canvas, poses, depths, step = self._canvas, self.poses, self.depths, chunk_for(self._fleet)
        chunks: Iterator[Iterator[Frame]]
        if self.scene.skeleton:
            parts = np.split(self._skeletons(), range(step, len(self), step))
            chunks = ((openpose.draw_skeleton(pose, canvas.size) for pose in part) for part in parts)
        else:
            chunks = self._stage(self.scene.background).chunks(poses, depths)
        if self.scene.background == TRANSPARENT:
            others = self._stage("white").chunks(poses, depths)
            chunks = (map(unmixed, *both) for both in zip(chunks, others, strict=True))
        dots = canvas.from_photo(np.stack([self.targets, poses[:, self._body.effector_index]], axis=1))

        def overlaid(frame: Frame, number: int) -> Frame:
            for points, colour, radius in zip(dots[number], (TARGET_GREEN, WRIST_RED), (0.06, 0.035), strict=True):
                mark(frame, points, colour, radius * self.torso * canvas.scale)
            return frame

        for first, chunk in zip(range(0, len(self), step), chunks, strict=True):
            yield map(overlaid, chunk, range(first, len(self))) if self.scene.overlay else chunk


@cache
def _shipped_models(body: str | None) -> Models:
    return Models.load(body=body)


def animate(
    person: Person,
    goal: Move | None = None,
    pushes: Sequence[Push | Torque] = (),
    *,
    seconds: float | None = None,
    fps: float = CONTROL_HZ,
    size: int | None = None,
    extend: bool = False,
    overlay: bool = False,
    sample: bool = False,
    seed: int = 0,
    background: Path | str = PHOTO,
    skeleton: bool = False,
    body: str | None = None,
    models: Models | None = None,
) -> Video:
    """The keywords are those of `jaxanim animate`. `models` defaults to the shipped weights for the `body`."""
    devices.keep_compiled_programs()
    if models and body not in (None, models.dynamics.body.name):
        raise InputError(f"The models are for the {models.dynamics.body.name} body. Leave out `body`.")
    scene = Scene(goal, tuple(pushes), seconds, fps, size, extend, overlay, sample, seed, background, skeleton)
    return Video(person, scene, models or _shipped_models(body))
