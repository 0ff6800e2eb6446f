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

from jaxanim.algorithm import Models
from jaxanim.app.puppet import Puppet, Take
from jaxanim.backdrop import PHOTO
from jaxanim.errors import InputError
from jaxanim.fleet import Fleet
from jaxanim.formats.photo import read_photo
from jaxanim.motion.variety import firm_pushes
from jaxanim.person import Person
from jaxanim.rig.marks import MARKED, chain
from jaxanim.rig.raster import Point
from jaxanim.scene import Scene
from jaxanim.script.schema import VERSION, Steps
from jaxanim.script.timelines import timeline
from jaxanim.stage import DEFAULT_SIZE, Canvas, Stage
from jaxanim.stance import stance_of
from jaxanim.validation import parsed
from jaxanim.video import Video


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
    fingers = {own: hand for own, hand in marks.fingers.items() if own != side or part not in ("wrist", "hand")}
    hidden = tuple(own for own in marks.hidden if own != name)
    points = marks.points | {name: point.clip(-0.5 * max(person.size), 1.5 * max(person.size))}
    return replace(person, marks=replace(marks, points=points, fingers=fingers, hidden=hidden))


class Tab:
    """Points that come and go are in the picture's pixels."""

    def __init__(self, person: Person, models: Models, size: int, fleet: Fleet, lane: Fleet) -> None:
        """`lane` is the one device that draws its live frames."""
        self.person, self.models, self._fleet, body = person, models, fleet, models.dynamics.body
        self.puppet, self.canvas = Puppet(models, stance_of(person, models.dynamics)), Canvas.of(person.size, size)
        self._stage = Stage(person, body, self.puppet.stance, self.canvas, PHOTO, models.generator, lane, chunk=1)
        self.puppet.step()  # so that it is compiled before anyone waits for it
        self.puppet.restart()

    def description(self) -> dict[str, Any]:
        body, marks = self.puppet.body, self.person.marks.points
        used = dict.fromkeys([*MARKED, *(name for effector in body.effectors for name in chain(effector))])
        return {
            "size": self.canvas.size,
            "torso": self.puppet.stance.torso * self.canvas.scale,
            "joints": body.joints,
            "parents": body.parents.tolist(),
            "limbs": body.effectors,
            "firm": firm_pushes(body).tolist(),
            "marks": {name: self.canvas.from_photo(marks[name]).tolist() for name in used},
        }

    def jpeg(self, pose: np.ndarray, depth: np.ndarray) -> bytes:
        frame = next(next(self._stage.chunks(pose[None], depth[None])))
        return cv2.imencode(".jpg", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()

    def video(self, take: Take) -> Video:
        """Through the scene file's own steps, so that the two cannot differ."""
        goal = timeline(parsed(Steps, {"timeline": take.timeline()}).timeline, Path(), take.body)
        return Video(
            self.person, Scene(goal, seconds=take.seconds, size=max(self.canvas.size)), self.models, self._fleet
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
