"""A folder of labels: COCO's keypoint JSON, and a picture of each frame's parts."""

import json
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image

VERSION = 1
LABEL = "labels.json"
FrameWriter = Callable[[dict[str, Any], UInt8[np.ndarray, "height width"], list[dict[str, Any]]], None]
"""Takes a frame's entry, its parts and its annotations."""


def run_lengths(mask: Bool[np.ndarray, "rows columns"], corner: Sequence[int], size: tuple[int, int]) -> dict[str, Any]:
    """COCO's uncompressed RLE, which goes down the columns, of a picture that is empty but for a mask at `corner`."""
    columns, rows = np.divmod(np.flatnonzero(np.diff(mask.T, axis=1, prepend=False, append=False)), len(mask) + 1)
    edges = (columns + corner[0]) * size[1] + rows + corner[1]
    return {"size": size[::-1], "counts": np.diff(edges, prepend=0, append=size[0] * size[1]).tolist()}


@contextmanager
def label_writer(folder: Path, header: dict[str, Any], palette: UInt8[np.ndarray, "part 3"]) -> Iterator[FrameWriter]:
    """Into an empty folder, a frame at a time."""
    (folder / "parts").mkdir()
    counts = {"images": 0, "annotations": 0}
    with (folder / LABEL).open("w") as file, tempfile.TemporaryFile("w+", dir=folder) as later:

        def add(kind: str, entry: dict[str, Any]) -> None:
            counts[kind] += 1
            (file if kind == "images" else later).write(
                ",\n" * (counts[kind] > 1) + json.dumps({"id": counts[kind]} | entry)
            )

        def write(image: dict[str, Any], parts: np.ndarray, annotations: list[dict[str, Any]]) -> None:
            name, picture = f"parts/{counts['images']:06d}.png", Image.fromarray(parts)
            picture.putpalette(palette.tobytes())
            picture.save(folder / name, bits=8, compress_level=1, compress_type=zlib.Z_RLE)
            add("images", image | {"parts_file": name})
            for annotation in annotations:
                add("annotations", {"image_id": counts["images"], "category_id": 1, "iscrowd": 0} | annotation)

        file.write(json.dumps({"format": "labels", "version": VERSION} | header)[:-1] + ',\n"images": [\n')
        yield write
        file.write('\n],\n"annotations": [\n')
        later.seek(0)
        shutil.copyfileobj(later, file)
        file.write("\n]}\n")
