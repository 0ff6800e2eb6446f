from fractions import Fraction

import av
import numpy as np
import pytest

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


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def chunks():
        yield [PICTURE]
        raise KeyboardInterrupt

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", chunks(), (64, 48), 30)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.mp4", "old")]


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
