"""Photos, as a viewer shows them: upright, in sRGB, 8 bits deep."""

import contextlib
import io
import re
import struct
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".tif", ".tiff")
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
HDR_TRANSFERS = (16, 18)
"""PQ and HLG, as ITU-T H.273 numbers them."""
_WIDE_GAMUTS = {9: "BT.2020", 11: "DCI-P3", 12: "Display P3"}
_CICP = re.compile(rb"\0\0\0\x04cICP(..)", re.S)
_HEAD_BYTES = 1 << 16
pillow_heif.register_heif_opener()


def _upright(stored: Image.Image) -> Image.Image:
    """Pillow rewrites the EXIF of what it turns, which fails on any odd tag. So it is shown only the orientation."""
    image = stored.copy()
    image.info = {key: value for key, value in stored.info.items() if key == "transparency"}
    with contextlib.suppress(SyntaxError, ValueError, struct.error):  # viewers, too, ignore damaged EXIF
        image.getexif()[ExifTags.Base.Orientation] = stored.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _unsupported(stored: Image.Image, head: bytes) -> str | None:
    """What it has that would be misread. HEIC and PNG may name their colours by a code, in place of a profile."""
    if stored.mode in ("F", "I"):
        return "floating-point, signed or 32-bit samples"
    codes = stored.info.get("nclx_profile", {})
    primaries, transfer = codes.get("color_primaries"), codes.get("transfer_characteristics")
    if stored.format == "PNG" and (chunk := _CICP.search(head.partition(b"IDAT")[0])):
        primaries, transfer = chunk[1]
    if transfer in HDR_TRANSFERS and not stored.info.get("icc_profile"):
        return "HDR colours and no colour profile"
    if primaries in _WIDE_GAMUTS and not stored.info.get("icc_profile"):
        return f"{_WIDE_GAMUTS[primaries]} colours and no colour profile"
    return None


def read_photo(path: Path, content: bytes | None = None) -> UInt8[np.ndarray, "height width 3"]:
    """Transparent parts become white. With `content`, `path` only names it in messages."""
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles it if it is rotated.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") if content is None else io.BytesIO(content) as file,
        ):
            head, stored = file.read(_HEAD_BYTES), Image.open(file, formats=_FORMATS)
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if not (form := _unsupported(stored, head)):
                image = _upright(stored)
                if image.mode.startswith("I"):  # Pillow clips deep grey where it should scale it
                    bits = getattr(stored, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, [16])[0]
                    image = Image.fromarray((np.asarray(image) >> bits - 8).astype(np.uint8))
                return _in_srgb(image, stored.info.get("icc_profile"))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path} is not a photo that can be read. Give a JPEG, PNG, WebP or HEIC file, "
            "or a TIFF whose samples are not floating-point."
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the path and the file.") from error
    raise InputError(f"{path} has {form}. Export it as an 8-bit sRGB JPEG or PNG.")


def _in_srgb(image: Image.Image, profile: bytes | None) -> UInt8[np.ndarray, "height width 3"]:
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
