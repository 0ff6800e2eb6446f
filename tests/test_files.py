import zipfile

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jaxanim.errors import InputError
from jaxanim.formats import downloads
from jaxanim.formats.checkpoint import LABEL, open_checkpoint, save_checkpoint
from jaxanim.formats.photo import read_photo
from jaxanim.formats.tables import read_paths
from jaxanim.formats.video import read_video, write_video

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
