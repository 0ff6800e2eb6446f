"""A dataset folder: retargeted clips and simulated episodes, for each of three splits."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flax import serialization, struct, traverse_util
from jaxtyping import Float

from jaxanim.arrays import AnyArray
from jaxanim.data.splits import SPLITS
from jaxanim.errors import InputError
from jaxanim.formats.files import read_label, staged
from jaxanim.motion.body import Body
from jaxanim.motion.figure import Camera, Figure
from jaxanim.motion.retarget import Clip

VERSION = 1
LABEL = "dataset.json"


def read_dataset_label(folder: Path) -> dict[str, Any]:
    return read_label(folder / LABEL, "dataset", VERSION, remedy="`jaxanim dataset`")


class Episodes(struct.PyTreeNode):
    """Simulator rollouts from rest. `torque[:, t]` leads from frame t to frame t + 1."""

    figure: Figure
    angles: Float[AnyArray, "episode frame dof"]
    velocity: Float[AnyArray, "episode frame dof"]
    pose: Float[AnyArray, "episode frame joint 2"]
    torque: Float[AnyArray, "episode step dof"]
    """N·m, pushes included."""
    lifted_figure: Figure
    lifted_angles: Float[AnyArray, "lifted dof"]
    """The first few episodes' starts as they would be lifted from a photo."""


@dataclass(frozen=True)
class Dataset:
    body: Body
    clips: dict[str, list[Clip]]
    episodes: dict[str, Episodes]
    """Both by split."""
    notes: dict[str, Any]
    """`config`, how closely the torques reproduce the clips, what was skipped, and a hash of the recordings."""

    def save(self, folder: Path) -> None:
        names = {split: [clip.name for clip in clips] for split, clips in self.clips.items()}
        label = {"format": "dataset", "version": VERSION, "body": self.body.describe(), "clips": names}
        with staged(folder, folder=True) as draft:
            (draft / LABEL).write_text(json.dumps(label | {"notes": self.notes}, indent=1) + "\n")
            for split in SPLITS:
                arrays = traverse_util.flatten_dict(serialization.to_state_dict(self.episodes[split]), sep=".")
                for number, clip in enumerate(self.clips[split]):
                    arrays |= {
                        f"clip.{number}.{k}": array for k, array in vars(clip).items() if isinstance(array, np.ndarray)
                    }
                np.savez(draft / f"{split}.npz", **arrays)

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        label = read_dataset_label(folder)
        clips, episodes = {}, {}
        for split in SPLITS:
            try:
                with np.load(folder / f"{split}.npz") as file:
                    arrays = traverse_util.unflatten_dict(dict(file), sep=".")
            except Exception as error:  # NumPy and zipfile raise many types for a damaged file
                raise InputError(f"{folder} has a missing or damaged {split}.npz. Make it again.") from error
            stored = arrays.pop("clip", {})
            clips[split] = [Clip(name, **stored[str(number)]) for number, name in enumerate(label["clips"][split])]
            for name in ("figure", "lifted_figure"):
                arrays[name] = Figure(arrays[name]["scales"], Camera(**arrays[name]["camera"]))
            episodes[split] = Episodes(**arrays)
        return cls(Body.from_description(label["body"]), clips, episodes, label["notes"])
