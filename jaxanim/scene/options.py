"""How a scene is shown. The flags of `animate`, a script's fields and Python's keywords all come from this class."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from jaxanim.formats.validation import File, Strict

MAX_SECONDS = 3600
MAX_SIZE = 2560
PHOTO, TRANSPARENT = "photo", "transparent"


def is_picture(background: Path | str) -> bool:
    return bool(Path(background).suffix)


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
    background: File = PHOTO
    """`transparent`, a colour such as '#00ff00', or a picture."""
    skeleton: bool = False
    """Draw only the skeleton, as OpenPose does."""
