import json
from dataclasses import replace

import pytest

from jaxanim.data.clips import generate_clips
from jaxanim.data.dataset import Dataset
from jaxanim.data.splits import SPLITS, deal, is_arm_work, performances, split
from jaxanim.formats.checkpoint import open_checkpoint
from jaxanim.motion.body import UPPER

from support.common import ROOT
from support.recordings import bvh


def named(*names):
    clip = generate_clips(UPPER, count=1, seconds=1)[0]
    return [replace(clip, name=name) for name in names]


def splits_by_name(clips):
    return {clip.name: name for name, part in split(clips).items() for clip in part}


def test_adding_files_moves_no_clip_to_another_split():
    clips = named(*(f"take_{number}.bvh" for number in range(1000)))
    whole = splits_by_name(clips)
    assert all(splits_by_name(clips[:count]).items() <= whole.items() for count in (40, 41, 300))
    assert [list(whole.values()).count(name) for name in SPLITS] == pytest.approx([800, 100, 100], abs=30)


def test_cmu_clips_keep_their_splits_in_any_folder_and_format():
    found = splits_by_name(named("amc/14/14_26.amc.xz", "14_26.bvh", "x/60_06.bvh", "a", "b", "c", "d"))
    assert [found[name] for name in ("amc/14/14_26.amc.xz", "14_26.bvh", "x/60_06.bvh")] == ["test"] * 3


@pytest.mark.parametrize("name", ["dynamics", "policy", "dynamics_full", "policy_full"])
def test_the_shipped_weights_list_the_frozen_training_clips(name):
    frozen = json.loads((ROOT / "jaxanim" / "data" / "cmu_splits.json").read_text())
    assert (
        open_checkpoint(name.partition("_")[0], ROOT / "checkpoints" / name).label["clips"] == frozen["train"].split()
    )


def test_generated_clips_are_dealt_80_10_10_whatever_their_order():
    clips = generate_clips(UPPER)
    splits, reversed_splits = deal(UPPER, clips), deal(UPPER, clips[::-1])
    assert [len(splits[name]) for name in SPLITS] == [80, 10, 10]
    assert performances(reversed_splits["test"]) == performances(splits["test"])
    assert sum(is_arm_work(UPPER, clip) for clip in splits["test"]) >= 5


def test_the_dataset_command_skips_what_it_cannot_read(cli, tmp_path):
    (tmp_path / "mocap").mkdir()
    for number in range(4):
        (tmp_path / "mocap" / f"{number}.bvh").write_text(bvh(1 + number / 4))
    (tmp_path / "mocap" / "broken.bvh").write_text("HIERARCHY")
    status, output, messages = cli("dataset", "--mocap", "mocap", "-o", "data", "--episodes", 16, "--steps", 16)
    assert status == 0
    assert "2 train, 1 validation, 1 test" in output
    assert "Skipped broken.bvh" in messages
    assert "not a whole BVH" in Dataset.load(tmp_path / "data").notes["skipped"]["broken.bvh"]
