from fractions import Fraction

import av
import numpy as np
import pytest

from jaxanim.errors import InputError
from jaxanim.formats.video import read_timed, read_video, write_video

from support.pictures import PICTURE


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


def test_pure_colours_and_their_alpha_survive_the_encoder(tmp_path):
    corners = np.uint8([[(*(255 * bit for bit in bits), 32 * n) for n, bits in enumerate(np.ndindex(2, 2, 2))]])
    frame = np.kron(corners, np.ones((32, 32, 1), np.uint8))
    write_video(tmp_path / "a.webm", [[frame]], frame.shape[1::-1], 25, transparent=True)
    with av.open(tmp_path / "a.webm") as container:
        decoder = av.CodecContext.create("libvpx-vp9", "r")  # FFmpeg's own drops the alpha
        (picture,) = (picture for packet in container.demux() for picture in decoder.decode(packet))
    np.testing.assert_allclose(picture.to_ndarray(format="rgba")[16, 16::32], corners[0], atol=3)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def chunks():
        yield [PICTURE]
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", chunks(), (64, 48), 30)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.mp4", "old")]


def film(path, frames, codec="libx264", rate=30, prepare=lambda stream: None, **options):
    """Each frame is a picture and its number."""
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = frames[0][0].shape[:2]
        prepare(stream)
        for picture, number in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def assert_shows(path, picture):
    assert np.abs(next(read_video(path)).astype(int) - picture).mean() < 6


def test_uneven_frame_times_are_kept(tmp_path):
    path = film(tmp_path / "a.mp4", [(PICTURE, number) for number in (50, 53, 60, 90)], rate=100)
    np.testing.assert_allclose([time for time, _ in read_timed(path)], [0, 0.03, 0.1, 0.4], atol=1e-3)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation_and_mirror_flags_are_applied(tmp_path, turns, mirror):
    stored = np.rot90(PICTURE[:, ::-1] if mirror else PICTURE, -turns)
    path = film(
        tmp_path / "a.mov", [(stored, 0)], prepare=lambda stream: stream.set_display_rotation(90 * turns, mirror)
    )
    assert_shows(path, PICTURE)


def test_wide_pixels_are_stretched_before_the_frame_is_turned(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(-90)

    assert_shows(film(tmp_path / "a.mp4", [(np.rot90(PICTURE)[:, ::2], 0)], prepare=prepare), PICTURE)


def test_reordered_frames_in_an_avi_are_all_read_in_step(tmp_path):
    path = film(tmp_path / "a.avi", [(np.full_like(PICTURE, 100 + number), number) for number in range(30)])
    times, frames = zip(*read_timed(path), strict=True)
    np.testing.assert_allclose(times, np.arange(30) / 30)
    np.testing.assert_allclose(np.mean(frames, axis=(1, 2, 3)), 100 + np.arange(30), atol=3)


def test_metadata_need_not_be_utf8(tmp_path):
    path = film(tmp_path / "a.mov", [(PICTURE, 0)])
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", "Видеодорожка".encode("cp1251")))
    assert_shows(path, PICTURE)


def test_a_video_with_no_duration_is_held_to_the_limit_before_any_frame(tmp_path):
    path = film(tmp_path / "a.webm", [(PICTURE, 0), (PICTURE, 90)], "libvpx", live="1")
    assert len(list(read_timed(path, longest=4))) == 2
    with pytest.raises(InputError, match="over 2 s"):
        next(read_timed(path, longest=2))


def test_hdr_is_read_in_standard_colours(tmp_path):
    def prepare(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries = 18, 9

    # White, grey and skin, placed in HLG as ITU-R BT.2408 does.
    hlg = np.kron(np.uint8([[[191, 191, 191], [114, 114, 114], [172, 151, 124]]]), np.ones((16, 16, 1), np.uint8))
    (frame,) = read_video(film(tmp_path / "a.mp4", [(hlg, 0)], prepare=prepare))
    np.testing.assert_allclose(frame[8, 8::16], [[255, 255, 255], [128, 128, 128], [224, 172, 140]], atol=10)


def test_a_gif_takes_up_colours_that_its_first_frame_lacks(tmp_path, rng):
    blue = rng.integers(0, [60, 60, 256], (48, 64, 3)).astype(np.uint8)
    green, red = blue.copy(), blue.copy()
    green[:5, :5], red[:5, :5] = (0, 200, 0), (220, 0, 0)
    frames = [red, green, red, blue, PICTURE]
    write_video(tmp_path / "a.gif", [frames], (64, 48), 25)
    assert np.abs(np.array(list(read_video(tmp_path / "a.gif")), int) - frames).max() <= 40
