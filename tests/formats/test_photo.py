import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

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


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert (saved(tmp_path, Image.fromarray(np.rot90(PICTURE)), "a.png", exif=exif) == PICTURE).all()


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
