"""What a script may hold. `python -m jaxanim.script.schema` prints it as a JSON Schema."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from jaxanim.formats.validation import File, Strict
from jaxanim.scene.options import SceneOptions, Spot
from jaxanim.scene.steps import Manner, Pair, Place, Step

VERSION = 1


def is_folder(field: str, path: Path) -> bool:
    """Whether this output is written as a file for each frame."""
    return field == "labels" or (field in ("output", "openpose") and not path.suffix)


class Options(SceneOptions, Manner):
    """What `defaults` may set for every scene."""

    output: File | None = None
    """It may hold {photo}, {folder} and {motion}, as may the four below."""
    poses: File | None = None
    torques: File | None = None
    openpose: File | None = None
    labels: File | None = None
    person: int | None = None
    body: Literal["upper", "full"] | None = None
    policy: File | None = None
    generator: File | None = None


class Member(Manner):
    """One of a cast."""

    photo: File | None = None
    """By default the scene's."""
    person: int | None = None
    place: Spot | None = None
    motion: str | None = None
    timeline: list[Step] | None = None
    point: Pair | Place | None = None


class SceneEntry(Options):
    name: str | None = None
    photo: File | list[File] | None = None
    """Photos or rig folders, or globs of them. With none, the bundled example."""
    motion: str | list[str] | None = None
    """Names under `motions`, gestures, or files to follow; each may be a glob."""
    timeline: list[Step] | None = None
    point: Pair | Place | None = None
    """In place of a motion or a timeline."""
    cast: Annotated[list[Member], Field(min_length=1)] | None = None
    """Several people, the last in front."""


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


if __name__ == "__main__":
    print(json.dumps(Script.model_json_schema(), indent=1))
