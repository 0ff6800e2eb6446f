"""What one browser tab holds: its person and their picture."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np
import yaml

from jaxanim import arrays
from jaxanim.algorithm import Models, draw
from jaxanim.app.steering import Steering, Take
from jaxanim.app.subject import Subject
from jaxanim.arrays import singles
from jaxanim.errors import InputError
from jaxanim.formats.validation import parsed
from jaxanim.formats.video import Frame, write_video
from jaxanim.motion.variety import firm_pushes
from jaxanim.picture.rig import Pose
from jaxanim.rig.marks import MARKED, chain
from jaxanim.rig.plate import with_plate
from jaxanim.rig.raster import Point
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.expressions import HAND_SHAPES
from jaxanim.scene.scene import Scene
from jaxanim.scene.steps import Steps
from jaxanim.scene.timelines import timeline
from jaxanim.script.schema import VERSION
from jaxanim.video.canvas import Canvas
from jaxanim.video.stage import Stage, Window
from jaxanim.video.video import Video

_STILL_PX, _STILL_EXPRESSION = 0.1, 0.004


@dataclass
class Progress:
    """Shared with the thread that does the work."""

    doing: str
    share: float = 0.0
    cancelled: bool = False


class Tab:
    """Points that come and go are in the picture's pixels."""

    def __init__(self, subject: Subject, models: Models, size: int, sharding: Sharding, lane: Sharding) -> None:
        """`lane` is the one device that draws its live frames."""
        person, body = with_plate(subject.person, models.generators.plate), models.dynamics.body
        self.subject, self.models, self._sharding = subject, models, sharding
        self.steering, self.canvas = Steering(models, person), Canvas.of(person.size, size)
        self._stage, self._lane = Stage(person, body, self.steering.actor, self.canvas), lane
        self._placed = lane.put((models.generators, self._stage.rig))
        self._stage.rest_on(self._window(self.steering.pose))
        self._placed = lane.put((models.generators, self._stage.rig))
        self.steering.step()  # so that it is compiled before anyone waits for it
        self.steering.restart()

    def _window(self, pose: Pose) -> Window:
        keypoints = self._stage.actor.to_pixels(self.steering.actor.to_pose(np.asarray(pose.keypoints)))
        poses = jax.tree.map(lambda part: singles(part)[None], pose.replace(keypoints=keypoints))
        return Window(np.asarray(draw(*self._placed, poses, self._lane)[0])[0], None)

    def differs(self, pose: Pose, drawn: Pose) -> bool:
        """By enough to be worth a frame."""
        gaps = jax.tree.map(lambda now, then: np.abs(now - then).max(), pose, drawn)
        moved = gaps.keypoints * self.canvas.from_photo.scale > _STILL_PX
        return bool(moved or max(jax.tree.leaves(gaps.expression)) > _STILL_EXPRESSION)

    def description(self) -> dict[str, Any]:
        body, marks = self.steering.body, self.subject.person.marks.points
        used = dict.fromkeys([*MARKED, *(name for effector in body.effectors for name in chain(effector))])
        return {
            "size": self.canvas.size,
            "people": self.subject.people,
            "number": self.subject.number,
            "torso": float(self.steering.actor.torso * self.canvas.from_photo.scale),
            "joints": body.joints,
            "parents": body.parents.tolist(),
            "limbs": body.effectors,
            "shapes": HAND_SHAPES,
            "firm": firm_pushes(body).tolist(),
            "marks": {name: self.canvas.from_photo(marks[name]).tolist() for name in used},
        }

    def steer(self, action: str, joint: str, given: Point) -> None:
        """`given` is a point to drag or reach to, a nudge in torso lengths, or a push in newtons."""
        steering, body = self.steering, self.steering.body
        if joint not in (body.joints[1:] if action == "push" else body.effectors):
            raise InputError(f"Nothing called {joint!r} can be moved so.")
        if action == "push":
            steering.push(joint, given)
        elif action == "nudge":
            steering.nudge(body.effectors.index(joint), given)
        else:
            getattr(steering, action)(body.effectors.index(joint), self.canvas.from_photo.inverse(given))

    def jpeg(self, pose: Pose) -> bytes:
        frame = self._stage.frame(self._window(pose))
        return cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()

    def _video(self, take: Take) -> Video:
        """Through the scene file's own steps, so that the two cannot differ."""
        goal = timeline(parsed(Steps, {"timeline": take.timeline()}).timeline, Path(), take.body)
        return Video(
            self.subject.person,
            Scene(goal, seconds=take.seconds, size=max(self.canvas.size)),
            self.models,
            self._sharding,
        )

    def motion(self, take: Take) -> Iterator[Pose]:
        poses = self._video(take).frame_poses()
        return (arrays.take(poses, step) for step in range(len(poses.depth)))

    def movie(self, take: Take, progress: Progress) -> bytes:
        video = self._video(take)

        def frames() -> Iterator[list[Frame]]:
            for number, frame in enumerate(video, 1):
                if progress.cancelled:
                    raise CancelledError
                progress.share = number / len(video)
                yield [frame]

        with tempfile.TemporaryDirectory() as folder:
            write_video(path := Path(folder, "take.mp4"), frames(), video.size, video.fps)
            return path.read_bytes()

    def scene_archive(self, take: Take, weights: dict[str, str]) -> bytes:
        """A script, and beside it the rig with its corrections."""
        scene: dict[str, Any] = {"photo": "rig", "output": "take.mp4", "poses": "take.csv", "body": take.body.name}
        scene |= weights | {"size": max(self.canvas.size), "seconds": take.seconds, "timeline": take.timeline()}
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            self.subject.person.save(Path(folder, "rig"))
            script = yaml.safe_dump({"version": VERSION, "scenes": [scene]}, sort_keys=False, default_flow_style=None)
            archive.writestr("take.yaml", script)
            for path in Path(folder, "rig").iterdir():
                archive.write(path, f"rig/{path.name}")
        return packed.getvalue()
