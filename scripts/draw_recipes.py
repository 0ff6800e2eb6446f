#!/usr/bin/env python
"""Draws the pictures in docs/recipes.md and the README, from the bundled examples."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from jaxanim import (
    Follow,
    Gesture,
    Hand,
    Look,
    Person,
    Point,
    Push,
    Reach,
    Role,
    Timeline,
    Track,
    Video,
    animate,
    animate_together,
)
from jaxanim.rig.parts import PALETTE

DOCS = Path(__file__).parents[1] / "docs"


def strip(name: str, *frames: np.ndarray) -> None:
    images = [Image.fromarray(frame) for frame in frames]
    scaled = [
        image.resize((round(220 * image.width / image.height), 220), Image.Resampling.LANCZOS) for image in images
    ]
    Image.fromarray(np.hstack(scaled)).save(DOCS / "pictures" / f"{name}.jpg", quality=82)


def at(video: Video, *seconds: float) -> list[np.ndarray]:
    wanted = [round(30 * time) for time in seconds]
    return [frame for number, frame in zip(range(max(wanted) + 1), video, strict=False) if number in wanted]


def slide(path: Path) -> Path:
    picture = Image.new("RGB", (640, 360), "#f0f6fa")
    for row, word in enumerate(("Photo", "Torques", "Video")):
        ImageDraw.Draw(picture).text((352, 117 + 63 * row), word, "#1e283c", anchor="lm", font_size=36)
    picture.save(path)
    return path


def main() -> None:
    (DOCS / "pictures").mkdir(exist_ok=True)
    person, figure, small = Person.example(), Person.example("full"), {"size": 512}
    path = Track(right=[[0, 300, 480], [1, 200, 330], [2, 300, 200]])
    strip("reach", *at(animate(person, Reach(left=(690, 230)), overlay=True, **small), 0, 0.5, 1.3))
    strip("gesture", *at(animate(person, Gesture("stretch"), extend=True, **small), 1.1, 2.2, 3))
    strip("push", *at(animate(person, pushes=[Push(0.1, "chest", (900, 0))], **small), 0, 0.35, 1.2))
    strip("track", *at(animate(person, path, overlay=True, **small), 0.5, 1.2, 2))
    legs = {"kick": 0.9, "squat": 1.1, "jumping_jacks": 2.02}
    strip("kick", *(at(animate(figure, Gesture(name), body="full", **small), time)[0] for name, time in legs.items()))
    shapes = Point((760, 260)), Hand(left="peace"), Hand(right="thumbs_up")
    strip("hands", *(at(animate(person, shape, **small), 1.5)[0] for shape in shapes))
    labelled = animate(person, Gesture("random"), seconds=2, fps=3, **small)
    strip("labels", PALETTE[labelled.labels.parts[-1]], labelled.frames[-1])
    waves = [[Gesture("wave", side), Look((x, -1.4), units="body")] for side, x in (("left", 3), ("right", -3))]
    cast = [Role(person, wave, place=(x, 260, 90)) for wave, x in zip(waves, (170, 470), strict=True)]
    strip("cast", *at(animate_together(cast, canvas=(640, 360), background="#dfe8f0"), 0, 1.4))
    strip("background", *at(animate(person, background="#2f9e5f", **small), 0, 0.5, 1.2))
    strip("skeleton", *at(animate(person, Gesture("clap"), skeleton=True, **small), 0, 0.8, 1))
    strip("batch", *(at(animate(person, Gesture(name), **small), 1.2)[0] for name in ("wave", "shrug", "raise_hands")))
    with tempfile.TemporaryDirectory() as folder:
        words = [Point((343, y), units="canvas") for y in (117, 243)]
        stage = {"canvas": (640, 360), "place": (187, 267, 100), "background": slide(Path(folder, "slide.png"))}
        strip("presenter", *at(animate(person, Timeline(Gesture("wave"), *words), **stage), 1.4, 4.9, 6.3))
        source = animate(figure, Gesture("point"), **small)
        source.save_poses(Path(folder, "poses.csv"))
        strip("follow", *at(source, 1.5), *at(animate(person, Follow(Path(folder, "poses.csv")), **small), 1.5))
        person.save(Path(folder, "rig"))
        strip("rig", person.photo, np.asarray(Image.open(Path(folder, "rig", "overlay.png"))))
    animate(person, size=448, fps=15).save(DOCS / "example.gif")


if __name__ == "__main__":
    main()
