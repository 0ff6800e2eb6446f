"""What a script may hold. `python -m jaxanim.script.schema` prints it as a JSON Schema."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from jaxanim.validation import Strict

VERSION = 1
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Triple = Annotated[list[float], Field(min_length=3, max_length=3)]
File = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$"), AfterValidator(lambda name: name.replace("\\", "/"))]
"""Either kind of slash separates folders."""
Units = Literal["pixels", "body", "offset"]
Limb = Literal["left", "right", "left_ankle", "right_ankle"]


class ReachStep(Strict):
    left: Pair | None = None
    right: Pair | None = None
    left_ankle: Pair | None = None
    right_ankle: Pair | None = None
    units: Units = "pixels"


class PathStep(Strict):
    """Rows of time, x and y for each limb."""

    left: list[Triple] | None = None
    right: list[Triple] | None = None
    left_ankle: list[Triple] | None = None
    right_ankle: list[Triple] | None = None
    units: Units = "pixels"
    look_ahead: bool = True


class PushStep(Strict):
    joint: str
    force: Pair
    """Newtons, x right and y down."""
    seconds: float = 0.15


class TorqueStep(Strict):
    joint: str
    torque: Triple
    """N·m about x right, y down and z inwards."""
    seconds: float = 0.15


class Step(Strict):
    """One move. It begins when the one before ends, or `at` a time."""

    at: float | None = None
    reach: ReachStep | None = None
    path: PathStep | None = None
    track: File | None = None
    """A CSV file of paths."""
    follow: File | None = None
    """A video, a recording or saved poses."""
    gesture: str | None = None
    hold: float | None = None
    """Seconds."""
    rest: list[Limb] | Literal["all"] | None = None
    """Back to the photo's pose."""
    push: PushStep | None = None
    torque: TorqueStep | None = None

    @property
    def kinds(self) -> list[str]:
        return [name for name, value in self if value is not None and name != "at"]

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(self.kinds) != 1:
            raise ValueError(f"a step needs exactly one of {', '.join(list(type(self).model_fields)[1:])}")
        return self


class Look(Strict):
    """As the options of `jaxanim animate`."""

    seconds: float | None = None
    fps: float = 30
    size: int | None = None
    extend: bool = False
    overlay: bool = False
    sample: bool = False
    seed: int = 0
    background: File = "photo"
    """`transparent`, a quoted colour such as '#00ff00', or a picture."""
    skeleton: bool = False


class Options(Look):
    """What `defaults` may set for every scene."""

    output: File | None = None
    """It may hold {photo}, {folder} and {motion}, as may the three below."""
    poses: File | None = None
    torques: File | None = None
    openpose: File | None = None
    person: int | None = None
    body: Literal["upper", "full"] | None = None
    policy: File | None = None
    generator: File | None = None


class SceneEntry(Options):
    name: str | None = None
    photo: File | list[File] | None = None
    """Photos or rig folders, or globs of them. With none, the bundled example."""
    motion: str | list[str] | None = None
    """Names under `motions`, gestures, or files to follow; each may be a glob."""
    timeline: list[Step] | None = None


class Script(Strict):
    """A script for `jaxanim render`."""

    version: Annotated[int, Field(le=VERSION)] = VERSION
    defaults: Options = Options()
    motions: dict[str, list[Step]] = Field(default_factory=dict)
    scenes: list[SceneEntry]


class Outline(Script):
    """A script with its scenes and motions still unchecked, so that a bad one fails alone."""

    motions: dict[str, Any] = Field(default_factory=dict)
    scenes: Annotated[list[Any], Field(min_length=1)]


class Steps(Strict):
    timeline: list[Step]


if __name__ == "__main__":
    print(json.dumps(Script.model_json_schema(), indent=1))
