"""Recordings as joint positions, in our layout and in Human3.6M's, which are written here as their makers do."""

import fractions
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jaxanim.data.clips import generate_clips, read_clips
from jaxanim.data.splits import split
from jaxanim.errors import InputError
from jaxanim.formats.mocap import read_recording, read_recordings
from jaxanim.formats.npz import read_npz
from jaxanim.formats.positions import H36M_JOINTS
from jaxanim.motion.body import FULL, UPPER
from jaxanim.motion.landmarks import recorded_keypoints, sighted_keypoints

from support.recordings import filmed, write_recordings

WRIST = FULL.joints.index("left_wrist")


@pytest.fixture(scope="module")
def h36m():
    """17 joints."""
    points = generate_clips(FULL, count=1, seconds=2)[0].points.astype(float)
    names = [{"thorax": "neck", "crown": "head"}.get(joint, joint) for joint in H36M_JOINTS]
    return points[:, FULL.index(*names)]


def assert_same_motion(recording, h36m):
    found, truth = recorded_keypoints(FULL, recording), h36m[:, H36M_JOINTS.index("left_wrist")]
    np.testing.assert_allclose(np.linalg.norm(found[:, WRIST], axis=-1), np.linalg.norm(truth, axis=-1), rtol=0.06)
    assert np.abs(found[:, WRIST] - truth).mean() < 0.15
    ideal, real = sighted_keypoints(FULL, recording).swapaxes(0, 1)
    assert len(real) == len(h36m)
    np.testing.assert_allclose(ideal, real, atol=1e-3)


@pytest.mark.parametrize("layout", ["h36m", "coco", "mpii"])
def test_the_data_3d_family_is_read_with_its_2d_file(tmp_path, h36m, layout):
    world = np.zeros((len(h36m), 32, 3), np.float32)
    kept = [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]
    world[:, kept] = 0.5 * h36m @ Rotation.from_euler("xz", [-90, 40], degrees=True).as_matrix().T + [2, 1, 0.9]
    coco = [9, 9, 9, 9, 9, 11, 14, 12, 15, 13, 16, 4, 1, 5, 2, 6, 3]
    mpii = [3, 2, 1, 4, 5, 6, 0, 8, 9, 10, 16, 15, 14, 11, 12, 13]
    found = np.float32(filmed(h36m[[*range(60), 59]])[:, {"coco": coco, "mpii": mpii}.get(layout, slice(None))])
    np.savez_compressed(tmp_path / "data_3d_h36m.npz", positions_3d={"S1": {"Walking 1": world}})
    metadata = {"layout_name": layout, "keypoints_symmetry": [[4, 5], [1, 2]]}
    np.savez_compressed(
        tmp_path / "data_2d_h36m_cpn.npz", positions_2d={"S1": {"Walking 1": [found]}}, metadata=metadata
    )
    ((name, recording),) = read_recordings(tmp_path / "data_3d_h36m.npz")
    assert (name, recording.fps) == ("S1/Walking 1", 50)
    assert_same_motion(recording, h36m)
    assert not list(read_recordings(tmp_path / "data_2d_h36m_cpn.npz"))


def test_mmposes_layout_is_read_and_its_cameras_stay_in_one_split(tmp_path, h36m):
    names = [f"S1/S1_Eating.{camera}/S1_Eating.{camera}_{1 + 5 * n:06d}.jpg" for camera in (54, 55) for n in range(60)]
    padded = [
        np.pad(np.tile(points, (2, 1, 1)), ((0, 0), (0, 0), (0, 1)), constant_values=1)
        for points in (h36m + [0, 0, 8], filmed(h36m))
    ]
    np.savez(tmp_path / "h36m_train.npz", imgname=names[::-1], S=padded[0][::-1], part=padded[1][::-1])
    found = dict(read_recordings(tmp_path / "h36m_train.npz"))
    assert [recording.fps for recording in found.values()] == [10, 10]
    assert_same_motion(found["S1_Eating@54_1"], h36m)
    clips = [
        replace(clip, name=f"{take}{name}") for take, clip in enumerate(generate_clips(UPPER, 10, 1)) for name in found
    ]
    assert sorted(map(len, split(clips).values()))[0] > 0
    for part in split(clips).values():
        assert len(part) == 2 * len({clip.name.partition("@")[0] for clip in part})


def test_the_real_human36m_sample_is_read(real_data, capsys):
    path = real_data / "measure_only" / "h36m_sample" / "test_h36m_body3d.npz"
    recordings = dict(read_recordings(path))
    assert len(recordings) == 4
    for recording in recordings.values():
        points = recorded_keypoints(FULL, recording)[0]
        assert points[FULL.joints.index("left_shoulder"), 0] > 0.1
        assert 0.4 < np.linalg.norm(points[WRIST] - points[WRIST - 1]) < 0.7
    with pytest.raises(InputError, match="No recording"):
        read_clips(FULL, path.parent)
    assert "only 1 frames" in capsys.readouterr().err


def test_real_keypoints_are_kept_beside_the_projection(tmp_path):
    write_recordings(tmp_path / "mocap", offset=0.05)
    ideal, real = sighted_keypoints(FULL, read_recording(tmp_path / "mocap" / "generated_0.npz")).swapaxes(0, 1)
    np.testing.assert_allclose((real - ideal)[:, WRIST, 0], 0.05 * ideal[:, WRIST, 0], atol=5e-4)


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=300) | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
    max_leaves=12,
)


@given(PLAIN, st.sampled_from(["<f4", ">f8", "i2", "U3"]), st.sampled_from("CF"))
def test_plain_containers_and_arrays_read_back(tmp_path_factory, value, kind, order):
    path, array = tmp_path_factory.mktemp("npz") / "a.npz", np.arange(6).reshape(2, 3).astype(kind, order)
    np.savez(path, held={"value": value, "arrays": [array, array], "scalar": np.float32(2)}, bare=array)
    found = read_npz(path)
    assert (found["held"]["value"], found["held"]["scalar"]) == (value, 2)
    assert all((points == array).all() for points in (*found["held"]["arrays"], found["bare"]))


def test_any_other_pickled_object_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", positions_3d={"S1": fractions.Fraction(1, 3)})
    with pytest.raises(InputError, match=r"pickled fractions\.Fraction"):
        read_npz(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "arrays", [{"other": np.zeros(3)}, {"positions": np.zeros((5, 2, 3)), "names": ["a"], "fps": 30}]
)
def test_an_unknown_layout_is_refused(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match="no known layout"):
        read_recording(tmp_path / "a.npz")
