"""Moves as data: the steps of a script or of a gesture."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from jaxanim.formats.validation import File, Strict

Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Triple = Annotated[list[float], Field(min_length=3, max_length=3)]
Units = Literal["pixels", "canvas", "body", "offset"]
Side = Literal["left", "right"]
Limb = Literal["left", "right", "left_ankle", "right_ankle"]


class ReachStep(Strict):
    left: Pair | None = None
    right: Pair | None = None
    left_ankle: Pair | None = None
    right_ankle: Pair | None = None
    units: Units = "pixels"
    seconds: float | None = None


class PathStep(Strict):
    """Rows of time, x and y for each limb."""

    left: list[Triple] | None = None
    right: list[Triple] | None = None
    left_ankle: list[Triple] | None = None
    right_ankle: list[Triple] | None = None
    units: Units = "pixels"
    look_ahead: bool = True
    posture: dict[str, list[Triple]] = Field(default_factory=dict)
    """Likewise for any of left_elbow, right_elbow, left_knee, right_knee, neck, head and pelvis."""


class GestureStep(Strict):
    name: str
    side: Side | None = None
    speed: float = 1.0
    size: float = 1.0


class FollowStep(Strict):
    clip: File
    start: float = 0.0
    end: float | None = None
    """Seconds in the clip."""
    fps: float | None = None
    """Of OpenPose's frames, if they do not say."""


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


class HandStep(Strict):
    """Each is relaxed, open, fist, point, peace, thumbs_up or photo."""

    left: str | None = None
    right: str | None = None


class Place(Strict):
    point: Pair
    units: Literal["pixels", "canvas", "body"] = "pixels"


class Manner(Strict):
    """What goes with any move."""

    hand: HandStep | None = None
    look: Pair | Place | Literal["photo"] | None = None


class Step(Manner):
    """One move. It begins when the one before ends, or `at` a time."""

    at: float | None = None
    reach: ReachStep | None = None
    path: PathStep | None = None
    track: File | None = None
    """A CSV file of paths."""
    follow: File | FollowStep | None = None
    """A video, a recording or saved poses."""
    point: Pair | Place | None = None
    gesture: str | GestureStep | None = None
    hold: float | None = None
    """Seconds."""
    rest: list[Limb] | Literal["all"] | None = None
    """Back to the photo's pose."""
    push: PushStep | None = None
    torque: TorqueStep | None = None

    @property
    def file(self) -> str | None:
        return self.follow.clip if isinstance(self.follow, FollowStep) else self.follow or self.track

    @property
    def kinds(self) -> list[str]:
        """Its move; or if it has none, `hand` and `look`."""
        given = [name for name, value in self if value is not None and name != "at"]
        return [name for name in given if name not in Manner.model_fields] or given[:1]

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(self.kinds) != 1:
            raise ValueError(
                f"a step needs exactly one of {', '.join(name for name in type(self).model_fields if name != 'at')}"
            )
        return self


class Steps(Strict):
    timeline: list[Step]
