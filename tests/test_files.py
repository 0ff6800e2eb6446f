import subprocess
import sys
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from jaxanim.errors import InputError
from jaxanim.formats import downloads
from jaxanim.formats.checkpoint import LABEL, open_checkpoint, save_checkpoint
from jaxanim.formats.files import staged
from jaxanim.formats.photo import read_photo
from jaxanim.formats.tables import read_paths
from jaxanim.formats.video import read_timed, read_video, write_video
from jaxanim.formats.yaml_file import read_yaml

WRISTS = ("left_wrist", "right_wrist")
PICTURE = np.kron(
    np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [128, 128, 128]]]), np.ones((24, 32, 1), np.uint8)
)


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


@pytest.mark.parametrize(
    "text",
    [
        "time,left_wrist_x,left_wrist_y\n0,1.5,2\n0.5,3,4\n",
        "\ufeffTime;Left Wrist X;LEFT_WRIST_Y\r\n0;1,5;2\r\n\r\n0,5;3;4\r\n;;\r\n",
        'My wave\n\nnote, time, left_wrist_y, left_wrist_x\n"a, b", 0, 2, 1.5\n,0.2,,\n,0.5,4,3\n',
        "sep=;\r\nTime (s);left_wrist_x [px];left wrist y\r\n0;1,5;2\r\n0,5;3;4\r\n",
        "time\tleft_wrist_x\tleft_wrist_y\tright_wrist_x\tright_wrist_y\n0\t1.5\t2\n0.5\t3\t4\t\t\n",
    ],
)
def test_paths_read_alike_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert {name: rows.tolist() for name, rows in read_paths(tmp_path / "a.csv", WRISTS).items()} == {
        "left_wrist": [[0, 1.5, 2], [0.5, 3, 4]]
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0,1,x", "line 2: 'x'"), ("0,1,", "line 2: left_wrist needs"), ("0,1,5,2", "more cells"), ("", "no path")],
)
def test_bad_paths_name_their_fault(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"time,left_wrist_x,left_wrist_y\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_paths(tmp_path / "a.csv", WRISTS)


@given(st.text('0123456789.,;-e"\n x', max_size=40))
def test_any_table_is_read_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_text(f"time,left_wrist_x,left_wrist_y\n{rows}")
    try:
        assert np.isfinite(read_paths(path, WRISTS)["left_wrist"]).all()
    except InputError as error:
        assert "a.csv" in str(error)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.gif"])
def test_videos_keep_their_colours_length_and_speed(tmp_path, name):
    odd = np.ascontiguousarray(PICTURE[:47, :63])
    write_video(tmp_path / name, [[odd] * 10, [odd[::-1]] * 15], (63, 47), 25)
    frames = np.array(list(read_video(tmp_path / name)), int)
    assert len(frames) == 25
    assert np.abs(frames[0, 10, 10] - odd[10, 10]).max() <= 4
    assert np.abs(frames[-1, 10, 10] - odd[-10, 10]).max() <= 4
    with av.open(tmp_path / name) as container:
        assert container.duration / av.time_base == pytest.approx(1, abs=0.05)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def chunks():
        yield [PICTURE]
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", chunks(), (64, 48), 30)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.mp4", "old")]


def test_checkpoints_round_trip_and_refuse_what_is_not_theirs(tmp_path):
    save_checkpoint(tmp_path / "a", {"kind": "policy"}, {"w": {"x": np.arange(3.0)}})
    assert open_checkpoint("policy", tmp_path / "a").arrays()["w"]["x"].tolist() == [0, 1, 2]
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    with pytest.raises(InputError, match="holds a policy"):
        open_checkpoint("dynamics", tmp_path / "a")
    label = tmp_path / "a" / LABEL
    label.write_text(label.read_text().replace('"fingerprint": "', '"fingerprint": "0'))
    with pytest.raises(InputError, match="not its own"):
        open_checkpoint("policy", tmp_path / "a").arrays()
    label.write_text(label.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(InputError, match="Upgrade"):
        open_checkpoint("policy", tmp_path / "a")


def test_model_files_download_once_and_are_verified(tmp_path, monkeypatch):
    index = tmp_path / "index"
    index.mkdir()
    with zipfile.ZipFile(index / "toy-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy/net.bin", b"abc")
        wheel.writestr("toy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
        wheel.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index, "JAXANIM_CACHE": tmp_path / "cache"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("JAXANIM_MODELS", raising=False)
    toy = downloads.Wheel(
        "toy==1.0", {"toy/net.bin": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
    )
    assert toy.read("net.bin") == b"abc"
    next(index.iterdir()).unlink()
    assert toy.read("net.bin") == b"abc"

    (index / "net.bin").write_bytes(b"abd")
    monkeypatch.setenv("JAXANIM_MODELS", str(index))
    with pytest.raises(InputError, match="missing or altered"):
        toy.read("net.bin")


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


def test_a_phones_rotation_and_uneven_frame_times_are_kept(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 30)
        stream.width, stream.height, stream.codec_context.time_base = 48, 64, Fraction(1, 1000)
        stream.set_display_rotation(-90)
        for milliseconds in (500, 530, 600, 900):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(PICTURE)), "rgb24")
            frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    times, frames = zip(*read_timed(tmp_path / "a.mp4"), strict=True)
    np.testing.assert_allclose(times, [0, 0.03, 0.1, 0.4], atol=1e-3)
    assert np.abs(frames[0].astype(int) - PICTURE).mean() < 6


def test_a_thousands_separator_is_called_ambiguous(tmp_path):
    (tmp_path / "a.csv").write_text("time;left_wrist_x;left_wrist_y\n0,5;1.200;3\n")
    with pytest.raises(InputError, match="thousands"):
        read_paths(tmp_path / "a.csv", WRISTS)


@given(
    rows=st.lists(st.tuples(*[st.integers(-9999, 9999).map(lambda own: own / 100)] * 3), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "A title\n\n"]),
)
def test_any_table_reads_back_in_any_dialect(tmp_path_factory, rows, separator, ending, start):
    lines = [separator.join(map(str, row)) for row in [("Time", "Left wrist X", " left_wrist_y"), *rows]]
    text = start + ending.join(lines).replace(".", "," if separator == ";" else ".")
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(text.encode())
    assert read_paths(path, WRISTS)["left_wrist"].tolist() == list(map(list, rows))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_reads_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("photo: é.jpg\r\n\r\nsize: 5\r\n".encode(encoding))
    assert read_yaml(tmp_path / "a.yaml") == {"photo": "é.jpg", "size": 5}


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "unfolds"),
        ("&a [*a]", "unfolds"),
        ("[" * 2000, "not valid"),
        ("a: 1\na: 2", "line 2 gives a a second time"),
        ('a: "C:\\Users\\me"', "single quotes"),
        ("a:\n\tb: 1", "spaces"),
        ("a: !!python/name:os.getcwd", "not valid"),
        ("#" * 4_000_001, "over 4 MB"),
    ],
    ids=range(8),
)
def test_bad_yaml_names_its_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "a.yaml")


def test_the_draft_of_a_killed_process_is_cleared_and_a_live_one_is_not(tmp_path):
    code = "import os, pathlib, sys; from jaxanim.formats.files import staged\n"
    code += "with staged(pathlib.Path(sys.argv[1])): os._exit(1)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a"])
    assert len(list(tmp_path.iterdir())) == 1
    with staged(tmp_path / "a") as first:
        with staged(tmp_path / "a") as second:
            second.write_text("second")
        first.write_text("first")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]
