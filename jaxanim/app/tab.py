"""What one browser tab holds: its person and their picture."""

import io
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from jaxanim.algorithm import Models, draw
from jaxanim.app.steering import Steering, Take
from jaxanim.arrays import singles
from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo
from jaxanim.formats.validation import parsed
from jaxanim.motion.variety import firm_pushes
from jaxanim.rig.marks import MARKED, chain
from jaxanim.rig.person import Person
from jaxanim.rig.raster import Point
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.gestures import timeline
from jaxanim.scene.options import PHOTO
from jaxanim.scene.scene import Scene
from jaxanim.scene.steps import Steps
from jaxanim.script.schema import VERSION
from jaxanim.video.stage import DEFAULT_SIZE, Canvas, Stage
from jaxanim.video.video import Video


def person_in(upload: bytes) -> Person:
    photo = read_photo(Path("The file"), upload)
    if (scale := DEFAULT_SIZE / max(photo.shape)) < 1:
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Person.from_photo(photo)


def corrected(person: Person, name: str, point: Point) -> Person:
    marks = person.marks
    if name not in marks.points:
        raise InputError(f"No joint is called {name!r}.")
    side, _, part = name.partition("_")
    fingers = {
        hand_side: hand
        for hand_side, hand in marks.fingers.items()
        if hand_side != side or part not in ("wrist", "hand")
    }
    hidden = tuple(joint for joint in marks.hidden if joint != name)
    points = marks.points | {name: point.clip(-0.5 * max(person.size), 1.5 * max(person.size))}
    return replace(person, marks=replace(marks, points=points, fingers=fingers, hidden=hidden))


class Tab:
    """Points that come and go are in the picture's pixels."""

    def __init__(self, person: Person, models: Models, size: int, sharding: Sharding, lane: Sharding) -> None:
        """`lane` is the one device that draws its live frames."""
        self.person, self.models, self._sharding, body = person, models, sharding, models.dynamics.body
        self.steering, self.canvas = Steering(models, person), Canvas.of(person.size, size)
        self._stage, self._lane = Stage(person, body, self.steering.actor, self.canvas, PHOTO), lane
        self._placed = lane.put((models.generator, self._stage.rig))
        self._stage.rest_on(self._window(self.steering.pose, self.steering.depth))
        self._placed = lane.put((models.generator, self._stage.rig))
        self.steering.step()  # so that it is compiled before anyone waits for it
        self.steering.restart()

    def _window(self, pose: np.ndarray, depth: np.ndarray) -> np.ndarray:
        keypoints = self._stage.actor.to_pixels(self.steering.actor.to_pose(pose))
        return np.asarray(draw(*self._placed, singles(keypoints[None]), singles(depth[None]), self._lane))[0]

    def description(self) -> dict[str, Any]:
        body, marks = self.steering.body, self.person.marks.points
        used = dict.fromkeys([*MARKED, *(name for effector in body.effectors for name in chain(effector))])
        return {
            "size": self.canvas.size,
            "torso": float(self.steering.actor.torso * self.canvas.from_photo.scale),
            "joints": body.joints,
            "parents": body.parents.tolist(),
            "limbs": body.effectors,
            "firm": firm_pushes(body).tolist(),
            "marks": {name: self.canvas.from_photo(marks[name]).tolist() for name in used},
        }

    def jpeg(self, pose: np.ndarray, depth: np.ndarray) -> bytes:
        frame = self._stage.frame(self._window(pose, depth))
        return cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()

    def video(self, take: Take) -> Video:
        """Through the scene file's own steps, so that the two cannot differ."""
        goal = timeline(parsed(Steps, {"timeline": take.timeline()}).timeline, Path(), take.body)
        return Video(
            self.person, Scene(goal, seconds=take.seconds, size=max(self.canvas.size)), self.models, self._sharding
        )

    def scene_archive(self, take: Take) -> bytes:
        """A script, and beside it the rig with its corrections."""
        scene: dict[str, Any] = {"photo": "rig", "output": "take.mp4", "poses": "take.csv", "body": take.body.name}
        scene |= {"size": max(self.canvas.size), "seconds": take.seconds, "timeline": take.timeline()}
        packed = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            self.person.save(Path(folder, "rig"))
            script = yaml.safe_dump({"version": VERSION, "scenes": [scene]}, sort_keys=False, default_flow_style=None)
            archive.writestr("take.yaml", script)
            for path in Path(folder, "rig").iterdir():
                archive.write(path, f"rig/{path.name}")
        return packed.getvalue()
