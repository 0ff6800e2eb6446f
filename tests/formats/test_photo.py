import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from jaxanim.errors import InputError
from jaxanim.formats.photo import read_photo

from support.pictures import PICTURE


def saved(tmp_path, image, name, **options):
    image.save(tmp_path / name, **options)
    return read_photo(tmp_path / name)


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "a.png"), ("P", "a.gif"), ("CMYK", "a.tiff"), ("RGB", "a.webp"), ("RGB", "a.heic")]
)
def test_photos_read_alike_in_any_format(tmp_path, mode, name):
    image = Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert np.abs(saved(tmp_path, image, name).astype(int) - PICTURE).mean() < 4


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.tif", "L"), ("a.tif", "RGBA"), ("a.heic", "RGB")])
def test_exif_rotation_is_applied(tmp_path, name, mode):
    exif, image = Image.Exif(), Image.fromarray(PICTURE).convert(mode)
    exif[0x0112] = 6
    found = saved(tmp_path, image.rotate(90, expand=True), name, exif=exif.tobytes())
    assert np.abs(found.astype(int) - image.convert("RGB")).mean() < (4 if name == "a.heic" else 1e-9)


def test_damaged_exif_is_ignored_but_for_its_rotation(tmp_path):
    tags = struct.pack("<IH" + "HHI4s" * 2 + "I", 8, 2, 0x0112, 3, 1, b"\6", 0x011A, 2, 3, b"96", 0)  # text for a ratio
    assert (saved(tmp_path, Image.fromarray(np.rot90(PICTURE)), "a.png", exif=b"Exif\0\0II*\0" + tags) == PICTURE).all()
    assert (saved(tmp_path, Image.fromarray(PICTURE), "b.png", exif=b"Exif\0\0not EXIF") == PICTURE).all()


def test_what_would_be_misread_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="floating-point"):
        saved(tmp_path, Image.new("F", (4, 4), 0.5), "a.tif")
    with pytest.raises(InputError, match="Display P3"):
        saved(tmp_path, Image.fromarray(PICTURE), "a.heic", color_primaries=12, transfer_characteristics=13)
    for codes, message in ((b"\x0c\x0d\0\1", "Display P3"), (b"\x09\x10\0\1", "HDR")):
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", codes)
        with pytest.raises(InputError, match=message):
            saved(tmp_path, Image.fromarray(PICTURE), "a.png", pnginfo=chunks)


def test_16_bit_grey_is_scaled_and_transparency_is_white(tmp_path):
    assert (saved(tmp_path, Image.fromarray(np.full((4, 4), 0x8000, np.uint16)), "a.png") == 128).all()
    assert (saved(tmp_path, Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "b.png") == 255).all()


def test_a_colour_profile_is_applied(tmp_path):
    srgb = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = srgb.index(b"rXYZ"), srgb.index(b"bXYZ")
    srgb[red : red + 4], srgb[blue : blue + 4] = b"bXYZ", b"rXYZ"  # a space whose first channel is blue
    found = saved(tmp_path, Image.fromarray(PICTURE[..., ::-1]), "a.png", icc_profile=bytes(srgb))
    assert np.abs(found.astype(int) - PICTURE).max() <= 2


def test_grey_16_bit_colour_and_odd_names_read_as_the_clean_file(tmp_path):
    import cv2

    cv2.imwrite(str(tmp_path / "deep.png"), PICTURE[..., ::-1].astype(np.uint16) * 257)
    assert (read_photo(tmp_path / "deep.png") == PICTURE).all()
    assert (saved(tmp_path, Image.fromarray(PICTURE[..., 0]), "a.png") == PICTURE[..., :1]).all()
    assert (saved(tmp_path, Image.fromarray(PICTURE), "-été [1] 写真 %d.JPG", format="PNG") == PICTURE).all()


def test_a_photo_beyond_the_limit_is_refused_unread(tmp_path):
    Image.new("1", (13_000, 10_000)).save(tmp_path / "vast.png")
    with pytest.raises(InputError, match="120 megapixels"):
        read_photo(tmp_path / "vast.png")


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF"]), st.floats(0, 1), st.binary(max_size=8))
def test_any_damaged_photo_is_read_or_refused(tmp_path_factory, kind, place, junk):
    path = tmp_path_factory.mktemp("photo") / "a"
    Image.fromarray(PICTURE).save(path, kind)
    content = path.read_bytes()
    path.write_bytes(content[: int(place * len(content))] + junk + content[int(place * len(content)) + 8 :])
    try:
        assert read_photo(path).shape[2] == 3
    except InputError as error:
        assert str(path) in str(error)
