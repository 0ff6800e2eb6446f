"""How a scene is shown. The flags of `animate`, a script's fields and Python's keywords all come from this class."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from jaxanim.formats.validation import File, Strict

MAX_SECONDS = 3600
MAX_SIZE, MAX_CANVAS = 2560, 4096
PHOTO, TRANSPARENT, CLIP = "photo", "transparent", "clip"


def _split(separator: str) -> BeforeValidator:
    return BeforeValidator(lambda given: given.lower().split(separator) if isinstance(given, str) else given)


_Side = Annotated[int, Field(ge=16, le=MAX_CANVAS)]
_Coordinate = Annotated[float, Field(ge=-4 * MAX_CANVAS, le=4 * MAX_CANVAS)]
Spot = Annotated[tuple[_Coordinate, _Coordinate, Annotated[float, Field(ge=8, le=MAX_SIZE / 2)]], _split(",")]


def is_file(background: Path | str) -> bool:
    return bool(Path(background).suffix)


class Change(Strict):
    """A background, from a time on."""

    at: Annotated[float, Field(ge=0)] = 0
    show: File

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, given: object) -> object:
        return dict(zip(("at", "show"), given, strict=True)) if isinstance(given, list | tuple) else given


class SceneOptions(Strict):
    seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)] | None = None
    """By default the goal's length, or 4."""
    fps: Annotated[float, Field(ge=1, le=240)] = 30
    """It only resamples the motion."""
    size: Annotated[int, Field(ge=64, le=MAX_SIZE)] | None = None
    """The longest side. By default the photo's, at most 1280."""
    extend: bool = False
    """Widen the picture to fit the motion."""
    overlay: bool = False
    """Mark targets green and wrists red."""
    sample: bool = False
    """Sample the policy's actions, as the paper does."""
    seed: Annotated[int, Field(ge=0, le=2**63)] = 0
    """For blinks, breath and sway, and for sampling."""
    still: bool = False
    """No blinks, glances, breath or sway."""
    background: File | Annotated[list[Change], Field(min_length=1)] = PHOTO
    """`transparent`, a colour such as '#00ff00', a picture or a video."""
    skeleton: bool = False
    """Draw only the skeleton, as OpenPose does."""
    canvas: Annotated[tuple[_Side, _Side], _split("x")] | None = None
    """The video's size, as 1920x1080."""
    place: Spot | None = None
    """The pelvis's place and the torso's length in the canvas's pixels, as 500,800,300."""
    audio: File | None = None
    """A sound track; or `clip`, for that of the followed videos."""
    loop: bool = False
    """End on the first frame."""

    @property
    def backgrounds(self) -> list[Change]:
        """In order of time, from 0."""
        given = [Change(show=self.background)] if isinstance(self.background, str) else self.background
        changes = sorted(given, key=lambda change: change.at)
        return [Change(show=PHOTO)] * bool(changes[0].at) + changes

    @property
    def is_transparent(self) -> bool:
        return self.background == TRANSPARENT

    @property
    def files(self) -> list[Path]:
        names = [change.show for change in self.backgrounds if is_file(change.show)]
        return [Path(name) for name in (*names, self.audio) if name and name != CLIP]

    def within(self, folder: Path) -> Self:
        """With its files named from that folder."""

        def found(name: str) -> str:
            return str(folder / name) if is_file(name) else name

        background: Any = self.background
        background = (
            found(background)
            if isinstance(background, str)
            else [Change(at=each.at, show=found(each.show)) for each in background]
        )
        audio = self.audio if self.audio in (None, CLIP) else str(folder / self.audio)
        return self.model_copy(update={"background": background, "audio": audio})

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.canvas or self.place) and self.extend:
            raise ValueError("`extend` fits the frame to the motion, so leave out it, or `canvas` and `place`")
        if self.canvas and self.size:
            raise ValueError("`canvas` gives the size, so leave out `size`")
        if self.skeleton and self.background != PHOTO:
            raise ValueError("The skeleton is drawn on black. Leave out the background")
        if not self.is_transparent and any(change.show == TRANSPARENT for change in self.backgrounds):
            raise ValueError("a video is transparent throughout or never. Give it as the only background")
        return self
