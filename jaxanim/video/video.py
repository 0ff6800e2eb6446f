"""`animate`: a person and a scene in, a video out. Frames are made in fixed chunks, so memory stays flat."""

import base64
import copy
import math
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.algorithm import Models, Motion
from jaxanim.arrays import AnyArray, interpolate, singles, take
from jaxanim.control.goal import WINDOW
from jaxanim.errors import InputError
from jaxanim.formats import openpose
from jaxanim.formats.files import staged
from jaxanim.formats.tables import write_table
from jaxanim.formats.video import Frame, write_video
from jaxanim.motion.body import CONTROL_HZ
from jaxanim.picture.rig import Pose
from jaxanim.rig.actor import Actor, fit_actor
from jaxanim.rig.person import Person
from jaxanim.rig.plate import with_plate
from jaxanim.rig.raster import mark
from jaxanim.runtime import console
from jaxanim.runtime.cache import keep_compiled_programs
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.acting import ActingPlan
from jaxanim.scene.backdrop import unmixed
from jaxanim.scene.moves import Move, Push, Torque
from jaxanim.scene.options import TRANSPARENT
from jaxanim.scene.plan import Plan
from jaxanim.scene.scene import Scene
from jaxanim.video.chunks import STEPS, Chunk, move_chunks, schedule, synthesize_chunks
from jaxanim.video.skeletons import skeletons
from jaxanim.video.stage import Canvas, Stage, uncut_cover

TARGET_GREEN, WRIST_RED = (40, 220, 70), (240, 40, 40)
_DOT_RADII = 0.06, 0.035
"""Of those two, in torso lengths."""
_HAND = 0.45
"""Room to leave around each keypoint when the picture is extended, in torso lengths."""
_BLOCK = 1024
"""Frames whose poses are worked on at a time, so that a long video needs few copies of them."""


class Video:
    """Made by `animate`. Nothing is drawn until `save`, `frames` or iteration asks."""

    def __init__(self, person: Person, scene: Scene, models: Models, sharding: Sharding | None = None) -> None:
        self.models, self._sharding, self._body = models, sharding or Sharding.of(), models.dynamics.body
        scene.duration(self._body)  # refuses a bad scene before any long work
        self.person = with_plate(person, models.generators.plate)
        (self._actor, self.start), self._stages = fit_actor(self.person, models.dynamics), dict[tuple, Stage]()
        self._take_on(scene)

    def _take_on(self, scene: Scene) -> None:
        self.scene, self._options, self.fps = scene, scene.options, scene.options.fps
        self.times = np.arange(max(round(scene.duration(self._body) * self.fps), 1)) / self.fps
        self._steps = (self.times * CONTROL_HZ).round(6)
        count = STEPS * math.ceil((self._steps[-1] + 2) / STEPS)
        acting = ActingPlan(self.person.cutout(self._body).holds, None if scene.options.still else scene.options.seed)
        self._plan = Plan(self._body, self._actor, self.person.size[0], count + int(WINDOW[-1]) + 1, acting)
        scene.write(self._plan)
        self.cues = take(self._plan.cues(), slice(count))
        for computed in ("_motion", "_canvas", "frames"):
            vars(self).pop(computed, None)

    def again(self, scene: Scene) -> "Video":
        """The same person in another scene. The two share what was prepared for drawing."""
        other = copy.copy(self)
        other._take_on(scene)
        return other

    def _blocks(self) -> Iterator[slice]:
        return (slice(first, first + _BLOCK) for first in range(0, len(self), _BLOCK))

    def _at_frames(self, values: Float[AnyArray, "step ..."]) -> Float[np.ndarray, "frame ..."]:
        rows = np.empty((len(self), *values.shape[1:]))
        for block in self._blocks():
            rows[block] = interpolate(values, self._steps[block])
        return rows

    @cached_property
    def _motion(self) -> Motion:
        """At each control step."""
        return move_chunks(self.models, self._actor, self.start, self.cues, self._sharding)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names along the second axis of `poses`."""
        return self._body.joints

    @property
    def poses(self) -> Float[np.ndarray, "frame joint 2"]:
        """In the photo's pixels."""
        return self._at_frames(self._actor.to_pixels(self._motion.pose.astype(float)))

    @property
    def depths(self) -> Float[np.ndarray, "frame joint"]:
        """Torso lengths behind the pelvis."""
        return self._at_frames(self._motion.depth)

    @property
    def hands(self) -> Float[np.ndarray, "frame 2 21 3"]:
        """The left and the right, in the photo's pixels, with depth from the wrist."""
        wrists = np.pad(self.poses[:, self._body.effector_index[:2], None], [(0, 0)] * 3 + [(0, 1)])
        return wrists + self.torso * self._at_frames(self._motion.expression.hands)

    def frame_poses(self, frames: slice = np.s_[:]) -> Pose:
        """All that is drawn, in the photo's pixels."""
        motion = jax.tree.map(lambda values: singles(interpolate(values, self._steps[frames])), self._motion)
        return Pose(singles(self._actor.to_pixels(motion.pose)), motion.depth, motion.expression)

    @property
    def torques(self) -> Float[np.ndarray, "frame dof"]:
        """The motors', in N·m, without pushes."""
        return self._at_frames(self._motion.torque)

    @property
    def targets(self) -> Float[np.ndarray, "frame effector 2"]:
        """In the photo's pixels; NaN for a wrist with no goal."""
        return np.asarray(self._actor.to_pixels(self._at_frames(self._plan.targets), self._body.effector_index))

    @cached_property
    def frames(self) -> UInt8[np.ndarray, "frame height width channel"]:
        """All of them, in memory. Iterate over the video instead to get them one by one."""
        shape = (*self.size[::-1], 3 + (self._options.background == TRANSPARENT))
        return np.fromiter(self, np.dtype((np.uint8, shape)), len(self))

    @property
    def shortfall(self) -> dict[str, float]:
        """How far each wrist with a goal ends from its target, in the photo's pixels."""
        gaps = np.linalg.norm(self.poses[-1, self._body.effector_index] - self.targets[-1], axis=-1)
        return {name: float(gap) for name, gap in zip(self._body.effectors, gaps, strict=True) if not np.isnan(gap)}

    @property
    def tracking_error(self) -> float | None:
        """The mean distance of steered wrists and ankles from their paths, approaches included, in torso lengths."""
        steered = ~np.isnan(self.targets[..., 0])
        gaps = self._at_frames(self._motion.pose[:, self._body.effector_index]) - self._at_frames(self._plan.path)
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
        return float(self._actor.torso)

    @property
    def size(self) -> tuple[int, int]:
        return self._canvas.size

    @property
    def actor(self) -> Actor:
        """With `models`, `start` and `cues`, the arguments of `synthesize`."""
        return self._stage(self._options.background).actor

    def __iter__(self) -> Iterator[Frame]:
        for chunk in self._chunks():
            yield from chunk

    def save(self, path: Path | str) -> None:
        """To .mp4, .webm or .gif, or to a folder of PNG frames if the name has no suffix."""
        chunks = console.track(self._chunks(), "Drawing", len(schedule(self._steps, self._sharding)))
        write_video(Path(path), chunks, self.size, self.fps, self._options.background == TRANSPARENT)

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
        kind = "webm" if self._options.background == TRANSPARENT else "mp4"
        data = base64.b64encode(self.encoded(kind)).decode()
        return f'<video controls loop muted autoplay src="data:video/{kind};base64,{data}"></video>'

    def _skeletons(self) -> Iterator[openpose.Skeleton]:
        return skeletons(self.person, self._body, self._actor, map(self.frame_poses, self._blocks()), self._canvas)

    @cached_property
    def _canvas(self) -> Canvas:
        cover = None
        if self._options.extend:
            moving = self.poses[:, np.append(self._body.index("head"), self._body.limb_joints)]
            stays = np.ptp(moving, axis=0).max(axis=-1) < 0.2 * self.torso  # a hand cut by the frame may stay so
            points = np.vstack([moving[:, ~stays].reshape(-1, 2), self.poses[:1, self._body.joints.index("chest")]])
            room = _HAND * self.torso
            cover = uncut_cover(self.person, np.stack([points.min(axis=0) - room, points.max(axis=0) + room]))
        return Canvas.of(self.person.size, self._options.size, cover)

    def _synthesize(self, stage: Stage, chunks: list[Chunk]) -> Iterator[Iterator[np.ndarray]]:
        return synthesize_chunks(self.models, stage.actor, self.start, self.cues, chunks, self._sharding)

    def _stage(self, background: str) -> Stage:
        key = self._canvas, background
        if key not in self._stages:
            for old in list(self._stages)[:-1]:
                del self._stages[old]
            behind = "black" if background == TRANSPARENT else background
            stage = Stage(self.person, self._body, self._actor, self._canvas, behind)
            stage.rest_on(next(next(self._synthesize(stage, schedule(np.zeros(1), self._sharding)))))
            self._stages[key] = stage
        return self._stages[key]

    def _drawn(self, background: str, chunks: list[Chunk]) -> Iterator[Iterator[Frame]]:
        stage = self._stage(background)
        return (map(stage.frame, windows) for windows in self._synthesize(stage, chunks))

    def _chunks(self) -> Iterator[Iterator[Frame]]:
        chunks, options = schedule(self._steps, self._sharding), self._options
        drawn: Iterator[Iterator[Frame]]
        if options.skeleton:
            skeletons = self._skeletons()
            draw = partial(openpose.draw_skeleton, size=self.size)
            drawn = (map(draw, list(islice(skeletons, len(chunk.frames)))) for chunk in chunks)
        else:
            drawn = self._drawn(options.background, chunks)
        if options.background == TRANSPARENT:
            drawn = (map(unmixed, *both) for both in zip(drawn, self._drawn("white", chunks), strict=True))
        if not options.overlay:
            return drawn
        from_photo = self._canvas.from_photo
        dots = from_photo(np.stack([self.targets, self.poses[:, self._body.effector_index]], axis=1))

        def overlaid(frame: Frame, number: int) -> Frame:
            for points, colour, radius in zip(dots[number], (TARGET_GREEN, WRIST_RED), _DOT_RADII, strict=True):
                mark(frame, points, colour, radius * self.torso * from_photo.scale)
            return frame

        return (map(overlaid, frames, chunk.frames) for frames, chunk in zip(drawn, chunks, strict=True))


@cache
def _shipped_models(body: str | None) -> Models:
    return Models.load(body=body)


def animate(
    person: Person,
    goal: Move | Sequence[Move] | None = None,
    pushes: Sequence[Push | Torque] = (),
    *,
    body: str | None = None,
    models: Models | None = None,
    **options: Any,
) -> Video:
    """`options` are the fields of `SceneOptions`. `models` defaults to the shipped weights for the `body`."""
    keep_compiled_programs()
    if models and body not in (None, models.dynamics.body.name):
        raise InputError(f"The models are for the {models.dynamics.body.name} body. Leave out `body`.")
    return Video(person, Scene(goal, pushes, **options), models or _shipped_models(body))
