"""People and a scene in, a video out. Frames are made in fixed chunks, so memory stays flat."""

import base64
import copy
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cached_property
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from jaxanim.algorithm import Models
from jaxanim.formats import coco, openpose
from jaxanim.formats.files import staged
from jaxanim.formats.tables import write_table
from jaxanim.formats.video import Frame, write_video
from jaxanim.rig.actor import Actor, fit_actor
from jaxanim.rig.parts import PALETTE
from jaxanim.rig.person import Person
from jaxanim.rig.plate import with_plate
from jaxanim.rig.raster import mark
from jaxanim.runtime import console
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.plan import Setting
from jaxanim.scene.scene import Scene
from jaxanim.video.canvas import Canvas, arrange, fitted, uncut_cover
from jaxanim.video.chunks import schedule
from jaxanim.video.labels import Labeller, Labels, annotations, header
from jaxanim.video.performance import Performance
from jaxanim.video.shoot import Shoot
from jaxanim.video.skeletons import skeletons
from jaxanim.video.stage import Stage
from jaxanim.video.sticks import TARGET_GREEN, WRIST_RED

_DOT_RADII = 0.06, 0.035
"""Of targets and wrists, in torso lengths."""
_HAND = 0.45
"""Room to leave around each keypoint when the picture is extended, in torso lengths."""
_PER_FRAME = ("poses", "depths", "hands", "torques", "targets")
_OF_THE_FIRST = ("person", "start", "cues", "frame_poses", "shortfall", "torso")


class Video:
    """Made by `animate` or `animate_together`. Nothing is drawn until `save`, `frames`, `labels` or iteration asks.

    It passes on the attributes of its `cast`: `poses` and the like, which for several have a first axis over them.
    """

    def __init__(
        self, people: Person | Sequence[Person], scene: Scene, models: Models, sharding: Sharding | None = None
    ) -> None:
        self.models, self._sharding, self._body = models, sharding or Sharding.of(), models.dynamics.body
        scene.duration(self._body)  # refuses a bad scene before any long work
        self._alone = isinstance(people, Person)
        self._people = [
            with_plate(one, models.generators.plate) for one in ([people] if isinstance(people, Person) else people)
        ]
        self._fitted, self._stages = (
            [fit_actor(one, models.dynamics) for one in self._people],
            dict[tuple, list[Stage]](),
        )
        self._take_on(scene)

    def _take_on(self, scene: Scene) -> None:
        self.scene, self._options, self.fps = scene, scene.options, scene.options.fps
        self.times = np.arange(max(round(scene.duration(self._body) * self.fps), 1)) / self.fps
        self._canvases = arrange(self._people, [routine.place for routine in scene.routines], scene.options)
        self.cast = []
        for number, (person, fit, routine, canvas) in enumerate(
            zip(self._people, self._fitted, scene.routines, self._canvases, strict=True)
        ):
            setting = Setting(
                canvas.view, None if scene.options.extend else canvas.from_photo.inverse, scene.options.seed + number
            )
            self.cast.append(Performance(person, fit, scene, routine, setting, self.times, self.models, self._sharding))
        if scene.options.extend:
            self._canvases = [self._widened(self.cast[0])]
        for computed in ("frames", "labels"):
            vars(self).pop(computed, None)

    def _widened(self, member: Performance) -> Canvas:
        poses, room = member.poses, _HAND * member.torso
        moving = poses[:, np.append(self._body.index("head"), self._body.limb_joints)]
        stays = np.ptp(moving, axis=0).max(axis=-1) < 0.2 * member.torso  # a hand cut by the frame may stay so
        points = np.vstack([moving[:, ~stays].reshape(-1, 2), poses[:1, self._body.joints.index("chest")]])
        cover = uncut_cover(member.person, np.stack([points.min(axis=0) - room, points.max(axis=0) + room]))
        return Canvas.of(member.person.size, self._options.size, cover)

    def again(self, scene: Scene) -> "Video":
        """The same people in another scene. The two share what was prepared for drawing."""
        other = copy.copy(self)
        other._take_on(scene)
        return other

    def __getattr__(self, name: str) -> Any:
        if name in _PER_FRAME and not self._alone:
            return np.stack([getattr(member, name) for member in self.cast])
        if name in _PER_FRAME + _OF_THE_FIRST:
            return getattr(self.cast[0], name)
        raise AttributeError(f"A Video has no attribute {name!r}")

    def __len__(self) -> int:
        return len(self.times)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names along the joints' axis of `poses`."""
        return self._body.joints

    @property
    def size(self) -> tuple[int, int]:
        return self._canvases[0].size

    @property
    def tracking_error(self) -> float | None:
        errors = [error for member in self.cast if (error := member.tracking_error) is not None]
        return float(np.mean(errors)) if errors else None

    @property
    def leaves_frame(self) -> bool:
        """Whether a wrist that starts in the picture goes out of it."""
        wrists = self._in_frame("effectors")
        inside = np.asarray(((wrists >= 0) & (wrists < self.size)).all(axis=-1))
        return bool((inside[:, :1] & ~inside).any())

    @property
    def actor(self) -> Actor:
        """With `models`, `start` and `cues`, the arguments of `synthesize`."""
        return self._shoot().stages[0].actor

    @cached_property
    def frames(self) -> UInt8[np.ndarray, "frame height width channel"]:
        """All of them, in memory. Iterate over the video instead to get them one by one."""
        return np.fromiter(self, np.dtype((np.uint8, (*self.size[::-1], 3 + self._options.is_transparent))), len(self))

    @cached_property
    def labels(self) -> Labels:
        """Of all frames, in memory. The same pass makes `frames`."""
        rows: list[Labels] = []
        self.frames = np.stack([frame for chunk in self._chunks(lambda _, row: rows.append(row)) for frame in chunk])
        return Labels(*(np.stack([getattr(row, field.name) for row in rows]) for field in fields(Labels)))

    def __iter__(self) -> Iterator[Frame]:
        for chunk in self._chunks():
            yield from chunk

    def save(self, path: Path | str, labels: Path | str | None = None) -> None:
        """To .mp4, .webm or .gif, or to a folder of PNG frames if the name has no suffix; and `labels` to a folder."""
        with ExitStack() as held:
            drafts = {"labels": held.enter_context(staged(Path(labels), folder=True))} if labels else {}
            self.save_all({"output": Path(path)} | drafts)

    def save_labels(self, path: Path | str) -> None:
        """To a folder, with the frames in its `images`."""
        with staged(Path(path), folder=True) as draft:
            self.save_all({"labels": draft})

    def save_all(self, paths: Mapping[str, Path]) -> None:
        """By a script's names for them. The labels go straight into their folder, from the same pass as the frames."""
        folder, output = paths.get("labels"), paths.get("output")
        with ExitStack() as held:
            note = held.enter_context(self._label_writer(folder)) if folder else None
            if path := output or (folder and folder / "images"):
                chunks = console.track(self._chunks(note), "Drawing", len(schedule(self.cast[0].steps, self._sharding)))
                sounds = self.scene.sounds(self._body) if output else []
                write_video(path, chunks, self.size, self.fps, self._options.is_transparent, sounds)
        for name in paths.keys() & {"poses", "torques", "openpose"}:
            getattr(self, f"save_{name}")(paths[name])

    def _save_table(self, path: Path | str, columns: Sequence[str], name: str) -> None:
        prefixes = [""] if self._alone else [f"person{number}_" for number, _ in enumerate(self.cast, 1)]
        rows = np.hstack([getattr(member, name).reshape(len(self), -1) for member in self.cast])
        with staged(Path(path)) as draft:
            write_table(draft, [prefix + column for prefix in prefixes for column in columns], self.times, rows)

    def save_poses(self, path: Path | str) -> None:
        self._save_table(path, [f"{joint}_{axis}" for joint in self.joints for axis in "xy"], "poses")

    def save_torques(self, path: Path | str) -> None:
        self._save_table(path, self._body.hinge_names, "torques")

    def save_openpose(self, path: Path | str) -> None:
        """In the video's pixels: a .json file of all frames, or a folder of one each if the name has no suffix."""
        openpose.write_openpose(Path(path), self._skeletons(), self.size, self.fps)

    def encoded(self, kind: str = "mp4") -> bytes:
        """The bytes of an mp4, webm or gif file."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, f"video.{kind}"))
            return path.read_bytes()

    def _repr_html_(self) -> str:
        kind = "webm" if self._options.is_transparent else "mp4"
        data = base64.b64encode(self.encoded(kind)).decode()
        return f'<video controls loop muted autoplay src="data:video/{kind};base64,{data}"></video>'

    def _in_frame(self, name: str) -> Float[np.ndarray, "person frame point 2"]:
        return np.stack(
            [canvas.from_photo(getattr(one, name)) for one, canvas in zip(self.cast, self._canvases, strict=True)]
        )

    def _skeletons(self) -> Iterator[tuple[openpose.Skeleton, ...]]:
        members = zip(self.cast, self._canvases, strict=True)
        each = (
            skeletons(one.person, self._body, one.actor, map(one.frame_poses, one.blocks()), canvas)
            for one, canvas in members
        )
        return zip(*each, strict=True)

    def _shoot(self, labelled: bool = False) -> Shoot:
        moved = len(self.cast) > 1 and any(canvas != self._canvases[0] for canvas in self._canvases)
        scenery = fitted(self._people[0], self.size) if moved else self._canvases[0]
        given = self._options, self.models, self._sharding, labelled, self._stages
        return Shoot(self.cast, self._canvases, scenery, *given)

    @contextmanager
    def _label_writer(self, folder: Path) -> Iterator[Callable[[int, Labels], None]]:
        with coco.label_writer(folder, header(self._body), PALETTE) as write:

            def note(number: int, row: Labels) -> None:
                image = {"file_name": f"{number:06d}.png", "width": self.size[0], "height": self.size[1]}
                write(image | {"time": round(number / self.fps, 4)}, row.parts, annotations(self._body, row))

            yield note

    def _chunks(self, note: Callable[[int, Labels], object] | None = None) -> Iterator[Iterator[Frame]]:
        """`note` is given each frame's number and labels as it is read."""
        chunks, options = schedule(self.cast[0].steps, self._sharding), self._options
        shoot = self._shoot(note is not None) if note or not options.skeleton else None
        labeller = Labeller(self._body, self.size, shoot.stages) if shoot and note else None
        sticks = self._skeletons() if options.skeleton else None
        dots = (self._in_frame("targets"), self._in_frame("effectors")) if options.overlay else ()

        def finished(number: int, drawn: tuple[Frame, list] | None, cast: Sequence[openpose.Skeleton] | None) -> Frame:
            frame = drawn[0] if drawn and not cast else np.zeros((*self.size[::-1], 3), np.uint8)
            for skeleton in cast or ():
                openpose.draw_skeleton(frame, skeleton)
            for member, window in zip(self.cast, drawn[1] if drawn else (), strict=False):
                member.note(number, window.motion)
            if drawn and note and labeller:
                note(number, labeller(drawn[1]))
            for places, colour, radius in zip(dots, (TARGET_GREEN, WRIST_RED), _DOT_RADII, strict=False):
                for points, member, canvas in zip(places[:, number], self.cast, self._canvases, strict=True):
                    mark(frame, points, colour, radius * member.torso * canvas.from_photo.scale)
            return frame

        for chunk, drawn in zip(chunks, shoot.frames(chunks) if shoot else repeat(repeat(None)), strict=False):
            yield map(
                finished, chunk.frames, drawn, list(islice(sticks, len(chunk.frames))) if sticks else repeat(None)
            )
