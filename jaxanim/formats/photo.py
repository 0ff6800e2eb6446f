"""Photos, as a viewer shows them: upright, in sRGB, 8 bits deep."""

import contextlib
import io
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".tif", ".tiff")
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
pillow_heif.register_heif_opener()


def read_photo(path: Path, content: bytes | None = None) -> UInt8[np.ndarray, "height width 3"]:
    """Transparent parts become white. With `content`, `path` only names it in messages."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path if content is None else io.BytesIO(content), formats=_FORMATS) as stored,
        ):
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path} is not a photo. Give a JPEG, PNG, WebP, HEIC or TIFF file.") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path and the file.") from error
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image = image.convert("CMYK" if image.mode == "CMYK" else "L" if image.mode in ("L", "LA") else "RGBA")
    if profile:
        with contextlib.suppress(ImageCms.PyCMSError):  # viewers, too, ignore a broken profile
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
                or image
            )
    white = Image.new("RGB", image.size, "white")
    white.paste(image.convert("RGB"), mask=alpha)
    return np.array(white)


def write_png(path: Path, pixels: UInt8[np.ndarray, "height width *channel"], comment: str | None = None) -> None:
    text = PngImagePlugin.PngInfo()
    if comment:
        text.add_text("Comment", comment)
    Image.fromarray(pixels).save(path, "PNG", compress_level=3, pnginfo=text)
