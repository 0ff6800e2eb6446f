#!/usr/bin/env python
"""Draws the two bundled examples, and writes each with its exact keypoints, mask and parts as a rig folder.

python scripts/draw_example.py NEW_FOLDER    # laid out as jaxanim/example is
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import CubicSpline

from jaxanim.rig.folder import save_rig
from jaxanim.rig.marks import Marks, Parsing
from jaxanim.rig.parts import Part

WIDTH, HEIGHT, CENTRE, FINE = 896, 1024, 448, 3
KNEE_HEIGHT = 768
"""Of the first example, which is cut off there."""
Outline = list[tuple[float, float]]
SKIN, SKIN_SHADE, BLUSH, LIPS = "#c98a5f", "#ad6d47", "#d6745a", "#a2403c"
SKIN_TOLERANCE = 30
HAIR, HAIR_LIGHT, INK = "#2b1c22", "#54383d", "#21151a"
KNIT, KNIT_SHADE, KNIT_LIGHT, CREAM = "#e4573d", "#bd3d2e", "#f47e58", "#fbeedb"
DENIM, DENIM_SHADE, GOLD = "#28466b", "#1b3050", "#f3bd4a"
STITCH, LEATHER, LEATHER_SHADE = "#6f8fb5", "#8a4a2b", "#5e2f1c"


def rgb(colour: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colour[1:]), np.uint8).astype(np.float32)


def shape(
    points: Outline, closed: bool = True, width: float = 0, smooth: bool = True, height: int = HEIGHT
) -> np.ndarray:
    """The coverage of a curve through the points, filled or stroked. x is measured from the centre line."""
    curve = np.array(points + points[:1] * closed, float)
    if smooth:
        knots = np.append(0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1) ** 0.5))
        curve = CubicSpline(knots, curve, bc_type="periodic" if closed else "natural")(np.linspace(0, knots[-1], 600))
    fixed = [np.round((curve + np.array([CENTRE, 0])) * FINE).astype(np.int32)]
    canvas = np.zeros((HEIGHT * FINE, WIDTH * FINE), np.uint8)
    if width:
        cv2.polylines(canvas, fixed, closed, 255, round(width * FINE))
    else:
        cv2.fillPoly(canvas[: height * FINE], fixed, 255)
    return cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def line(width: float, *points: tuple[float, float]) -> np.ndarray:
    return shape(list(points), closed=False, width=width)


def oval(x: float, y: float, across: float, down: float | None = None) -> np.ndarray:
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return shape([(x + across * np.cos(turn), y + (down or across) * np.sin(turn)) for turn in turns])


def box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return shape([(left, top), (right, top), (right, bottom), (left, bottom)], smooth=False)


def symmetric(half: Outline, height: int = HEIGHT) -> np.ndarray:
    return shape(half + [(-x, y) for x, y in reversed(half) if x], height=height)


def both(cover: np.ndarray) -> np.ndarray:
    return np.maximum(cover, cover[:, ::-1])


def soft(cover: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(cover, (0, 0), sigma)


class Sheet:
    """Covers are of the full `HEIGHT`. The picture keeps their first `height` rows."""

    def __init__(self, height: int) -> None:
        self.height, self.colour = height, np.zeros((height, WIDTH, 3), np.float32)
        self.alpha = np.zeros((HEIGHT, WIDTH), np.float32)
        self.shares = np.zeros((len(Part), HEIGHT, WIDTH), np.float32)
        """How much of each pixel each part shows in."""

    def tint(self, cover: np.ndarray, colour: str, strength: float = 1.0) -> None:
        self.colour += (strength * cover[: self.height])[..., None] * (rgb(colour) - self.colour)

    def label(self, cover: np.ndarray, part: Part) -> np.ndarray:
        """A left limb's cover may hold the right one too, across the centre line."""
        self.shares *= 1 - cover
        self.shares[part + (part in (Part.LEFT_ARM, Part.LEFT_LEG)), :, :CENTRE] += cover[:, :CENTRE]
        self.shares[part, :, CENTRE:] += cover[:, CENTRE:]
        return cover

    def add(self, part: Part, cover: np.ndarray, colour: str, shade: str | None = None, depth: float = 8) -> np.ndarray:
        """A solid part, darker towards its edge if `shade` is given."""
        self.tint(cover, colour)
        if shade:
            shown = cover[: self.height]
            self.tint(shown * np.clip(2 - 2 * soft(shown, depth), 0, 1), shade, 0.9)
        self.alpha += cover * (1 - self.alpha)
        return self.label(cover, part)


def draw_wall(sheet: Sheet) -> None:
    sheet.tint(np.ones_like(sheet.alpha), "#f6e7d3")
    sheet.tint(np.linspace(0, 1, sheet.height)[:, None] * np.ones(WIDTH), "#ecd0b4")
    sheet.tint(oval(0, 380, 300), "#a9cfc6")
    sheet.tint(oval(0, 380, 300) * soft(oval(-60, 260, 200), 70), "#cfe5da", 0.8)
    sheet.tint(oval(318, 128, 44), GOLD, 0.85)


def draw_floor(sheet: Sheet) -> None:
    sheet.tint(box(-CENTRE, 750, CENTRE, HEIGHT), "#dcb48f")
    sheet.tint(box(-CENTRE, 732, CENTRE, 750), CREAM)
    sheet.tint(oval(0, 932, 290, 56), "#efd9bb")
    sheet.tint(soft(oval(0, 946, 110, 12), 9), "#b98f6c", 0.6)


def draw_plant(sheet: Sheet) -> None:
    for x, y, tilt, colour in (
        (-392, 470, -1, "#3f7d68"),
        (-312, 500, 1, "#2f6656"),
        (-352, 420, 0.1, "#569a7c"),
    ):
        sheet.tint(line(4, (-350, 690), (x - 10 * tilt, y + 110), (x, y + 40)), "#2f6656")
        leaf = [(x + 22 * tilt, y - 62), (x + 34, y + 5), (x - 8 * tilt, y + 78), (x - 34, y + 5)]
        sheet.tint(shape(leaf), colour)
        sheet.tint(line(1.5, leaf[0], (x + 2 * tilt, y + 5), leaf[2]), "#cfe5da", 0.5)
    sheet.tint(
        shape([(-402, 672), (-298, 672), (-314, 780), (-386, 780)], smooth=False, height=sheet.height), "#c9744f"
    )
    sheet.tint(box(-408, 660, -292, 682), "#b45f3f")


def draw_thighs(sheet: Sheet) -> np.ndarray:
    half = [(0, 490), (58, 500), (73, 560), (80, 630), (77, 710), (72, 800), (40, 830), (12, 800), (7, 690), (0, 622)]
    return sheet.add(Part.LEFT_LEG, symmetric(half, sheet.height), DENIM, DENIM_SHADE, 12)


def draw_legs(sheet: Sheet) -> np.ndarray:
    sheet.add(Part.LEFT_LEG, both(line(25, (59, 870), (60, 912))), SKIN, SKIN_SHADE, 3)
    shoes = both(shape([(46, 905), (60, 910), (74, 905), (82, 922), (94, 938), (90, 950), (62, 951), (44, 943)]))
    sheet.add(Part.LEFT_LEG, shoes, LEATHER, LEATHER_SHADE, 3)
    sheet.tint(shoes * both(line(8, (38, 940), (60, 949), (98, 947))), CREAM)
    for y in (917, 923, 929):
        sheet.tint(both(line(1.8, (y / 2 - 403, y + 1), (y / 2 - 388, y - 1))), CREAM, 0.9)
    outer = [(0, 490), (58, 500), (73, 560), (80, 630), (79, 725), (81, 790), (78, 860), (78, 880), (72, 886)]
    inner = [(46, 886), (40, 880), (38, 860), (29, 790), (25, 725), (14, 660), (7, 627), (0, 616)]
    legs = sheet.add(Part.LEFT_LEG, symmetric(outer + inner), DENIM, DENIM_SHADE, 12)
    sheet.tint(legs * both(soft(line(12, (44, 610), (52, 725), (58, 840)), 9)), STITCH, 0.25)
    sheet.tint(legs * box(-90, 870, 90, 890), STITCH)
    return legs


def draw_trunk(sheet: Sheet, legs: np.ndarray) -> None:
    sheet.tint(legs * both(line(1.5, (40, 548), (50, 572), (73, 582))), STITCH, 0.6)
    sheet.tint(line(1.5, (0, 548), (0, 618)), DENIM_SHADE)
    neck = sheet.add(Part.FACE, symmetric([(0, 250), (18, 254), (19, 290), (27, 312), (34, 330), (0, 350)]), SKIN)
    sheet.tint(neck * soft(oval(0, 262, 32, 32), 3), SKIN_SHADE)
    body = symmetric(
        [
            (0, 329),
            (18, 323),
            (29, 309),
            (52, 317),
            (78, 328),
            (88, 352),
            (73, 395),
            (66, 440),
            (63, 485),
            (69, 522),
            (64, 541),
            (34, 546),
            (0, 547),
        ]
    )
    sheet.tint(legs * soft(np.roll(body, 7, 0), 4), DENIM_SHADE)
    sheet.add(Part.TRUNK, body, KNIT, KNIT_SHADE, 9)
    sheet.tint(body * soft(oval(-14, 375, 40, 36), 20), KNIT_LIGHT, 0.55)
    for y, width, colour in ((432, 13, CREAM), (452, 7, GOLD), (467, 4, CREAM)):
        sheet.tint(body * line(width, (-80, y - 5), (0, y + 3), (80, y - 5)), colour, 0.95)
    sheet.tint(body * line(8, (-30, 310), (-18, 326), (0, 332), (18, 326), (30, 310)), KNIT_SHADE)
    for x in range(-63, 64, 7):
        sheet.tint(body * line(1.6, (x, 531 - abs(x) / 14), (x, 550)), KNIT_SHADE, 0.8)


def draw_arms(sheet: Sheet) -> None:
    palm = shape([(144, 528), (163, 521), (172, 543), (178, 566), (164, 574), (150, 572), (145, 552)])
    fingers = [
        line(7.5, (154, 568), (157, 585), (158, 598)),
        line(7.5, (161, 568), (167, 587), (170, 602)),
        line(7, (168, 566), (176, 583), (180, 596)),
        line(6, (174, 561), (183, 574), (188, 584)),
        line(8.5, (149, 545), (141, 561), (139, 576)),
    ]
    sheet.add(Part.LEFT_ARM, both(np.max([palm, *fingers], axis=0)), SKIN, SKIN_SHADE, 2)
    sleeve = both(
        shape(
            [
                (62, 334),
                (82, 330),
                (101, 350),
                (120, 392),
                (139, 434),
                (154, 476),
                (166, 514),
                (164, 525),
                (153, 530),
                (142, 531),
                (135, 520),
                (118, 482),
                (101, 446),
                (82, 406),
                (62, 372),
            ]
        )
    )
    blended = sleeve * (1 - both(soft(oval(48, 352, 24, 46), 6)) * sheet.alpha)
    sheet.add(Part.LEFT_ARM, blended, KNIT)
    seams = [(78, 318), (78, 360), (73, 394), (60, 400)]
    inside = shape(seams + [(-x, y) for x, y in reversed(seams)], smooth=False)
    sheet.label(sleeve * inside, Part.TRUNK)
    sheet.label(sheet.alpha * box(-110, 318, 110, 394) * (1 - inside), Part.LEFT_ARM)
    sheet.tint(
        blended * np.clip(2 - 2 * soft(np.maximum(sleeve, box(-90, 318, 90, 385) * sheet.alpha), 7), 0, 1),
        KNIT_SHADE,
        0.9,
    )
    sheet.tint(sleeve * both(soft(line(8, (88, 350), (116, 425), (146, 500)), 6)), KNIT_LIGHT, 0.45)
    sheet.tint(sleeve * both(line(14, (128, 532), (150, 524), (174, 515))), CREAM)


def draw_head(sheet: Sheet) -> None:
    turns = np.linspace(-0.62, np.pi + 0.62, 13)
    curls = [oval(48 * np.cos(turn), 216 - 50 * np.sin(turn), 19 + 2 * np.sin(7 * turn)) for turn in turns]
    hair = sheet.add(Part.HAIR, np.max([oval(0, 212, 52), *curls], axis=0), HAIR)
    for turn in turns[2:-2]:
        x, y = 50 * np.cos(turn), 214 - 52 * np.sin(turn)
        sheet.tint(hair * line(2, (x - 8, y + 2), (x - 2, y - 6), (x + 7, y - 4)), HAIR_LIGHT)
    sheet.add(Part.FACE, both(oval(38, 240, 6, 10)), SKIN_SHADE)
    sheet.add(Part.FACE, both(shape([(40, 249), (46, 258), (40, 266), (34, 258)], width=2.4)), GOLD)
    face = symmetric([(0, 187), (22, 192), (35, 212), (37, 238), (32, 262), (17, 281), (0, 287)])
    sheet.add(Part.FACE, face, SKIN, SKIN_SHADE, 3.5)
    fringe = shape([(-44, 226), (-30, 210), (-8, 203), (10, 195), (28, 206), (44, 226), (40, 180), (-40, 180)])
    sheet.tint(sheet.label(hair * fringe, Part.HAIR), HAIR)
    sheet.tint(face * soft(both(oval(22, 252, 8, 5)), 4), BLUSH, 0.8)
    sheet.tint(both(line(2.6, (8, 221), (17, 218), (27, 221))), HAIR)
    eyes = both(shape([(9, 234), (13, 230), (20, 229.5), (25.5, 233), (20, 236.5), (13, 236.5)]))
    sheet.tint(eyes, "#fff8ef")
    sheet.tint(eyes * both(oval(16.5, 232.8, 4.2)), INK)
    sheet.tint(both(line(1.8, (9, 233.5), (13, 229.8), (20, 229.2), (27, 232.5))), INK)
    sheet.tint(oval(15, 231.6, 1.1) + oval(-18, 231.6, 1.1), "#ffffff")
    sheet.tint(soft(line(3, (4, 234), (5, 243), (6, 249)), 1.5), SKIN_SHADE, 0.7)
    sheet.tint(line(1.8, (-6, 251), (0, 254), (6, 251)), "#8d5233")
    mouth = symmetric([(0, 263), (8, 262), (15, 260.5), (10, 270), (0, 273.5)])
    sheet.tint(mouth, LIPS)
    sheet.tint(mouth * symmetric([(0, 264.6), (11, 263), (7, 267.4), (0, 268.6)]), "#fff8ef")


def face_points() -> np.ndarray:
    """The 70 points of what `draw_head` draws."""

    def across(*left: tuple[float, float], middle: tuple[tuple[float, float], ...] = ()) -> list[tuple[float, float]]:
        return [*((-x, y) for x, y in left), *middle, *left[::-1]]

    jaw = across(
        (37, 232), (37, 241), (35, 251), (32, 261), (28, 269), (22, 277), (15, 282), (8, 286), middle=((0, 287),)
    )
    brows = across((27, 221), (22, 219), (17, 218), (12, 219), (8, 221))
    nose = [(0, 233), (0, 239), (0, 244), (0, 249), *across((6, 251), (3, 253), middle=((0, 254),))]
    upper, lower = across((25.5, 233.3), (20, 229.8), (14, 230), (9, 234)), across((20, 236.4), (14, 236.6))
    eyes = [*upper[:4], *lower[1::-1], *upper[4:], *lower[:1:-1]]
    lips = (
        across((15, 260.5), (9, 262), (4, 263), middle=((0, 263),))
        + across((10, 270), (5, 273), middle=((0, 273.5),))[::-1]
    )
    teeth = across((11, 263), (5, 264), middle=((0, 264.6),)) + across((5, 268), middle=((0, 268.6),))[::-1]
    flat = np.array([*jaw, *brows, *nose, *eyes, *lips, *teeth, *across((16.5, 232.8))], float)
    return np.column_stack([flat + [CENTRE - 0.5, -0.5], -np.sqrt((37**2 - flat[:, 0] ** 2).clip(0))])


def write_example(folder: Path, standing: bool) -> None:
    sheet = Sheet(HEIGHT if standing else KNEE_HEIGHT)
    draw_wall(sheet)
    if standing:
        draw_floor(sheet)
    draw_plant(sheet)
    room = sheet.colour.round().astype(np.uint8)
    draw_trunk(sheet, draw_legs(sheet) if standing else draw_thighs(sheet))
    draw_arms(sheet)
    draw_head(sheet)
    left = {
        "shoulder": (72, 350, 0),
        "elbow": (120, 440, 0),
        "wrist": (153, 526, -0.12),
        "hand": (164, 568, -0.15),
        "hip": (40, 548, 0),
    }
    if standing:
        left |= {"knee": (51, 725, -0.04), "ankle": (60, 900, 0), "foot": (76, 944, -0.28)}
    rows = {"head": (0, 238, -0.05)}
    for part, (x, y, depth) in left.items():
        rows |= {f"left_{part}": (x, y, depth), f"right_{part}": (-x, y, depth)}
    points = {name: np.array([CENTRE - 0.5 + x, y]) for name, (x, y, _) in rows.items()}
    mask = sheet.alpha[: sheet.height]
    parts = np.where(np.round(255 * mask) < 128, Part.BACKGROUND, sheet.shares.argmax(axis=0)[: sheet.height])
    colours = np.array([rgb(SKIN), rgb(SKIN_SHADE)])
    skin = (np.linalg.norm(sheet.colour[:, :, None] - colours, axis=-1).min(axis=-1) < SKIN_TOLERANCE) & (parts > 0)
    parsing = Parsing(parts.astype(np.uint8), skin | (parts == Part.FACE), np.zeros_like(skin), 1.0)
    depth = {name: float(row[2]) for name, row in rows.items()}
    marks = Marks(points, depth, {}, mask, exact=True, parsing=parsing, face=face_points())
    save_rig(folder, sheet.colour.round().astype(np.uint8), marks, room)
    (folder / "overlay.png").unlink()


if __name__ == "__main__":
    write_example(Path(sys.argv[1]), standing=False)
    write_example(Path(sys.argv[1], "standing"), standing=True)
