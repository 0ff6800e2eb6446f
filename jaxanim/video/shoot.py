"""From a cast's motion to whole frames: each one's stage, and what lies behind them."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from jaxanim.algorithm import Models
from jaxanim.formats.video import Frame
from jaxanim.rig.assemble import choose_window
from jaxanim.rig.raster import Picture
from jaxanim.runtime.sharding import Sharding
from jaxanim.scene.backdrop import backdrop, is_video, playing
from jaxanim.scene.options import PHOTO, TRANSPARENT, SceneOptions
from jaxanim.video.canvas import Canvas
from jaxanim.video.chunks import Chunk, schedule, synthesize_chunks
from jaxanim.video.performance import Performance
from jaxanim.video.stage import Stage, Window, emptied, reach_box

_LARGEST_SPARE_WINDOW, _MARGIN = 1024, 0.55
"""A window that would be larger holds just the motion, and so many torso lengths about its keypoints."""


class Shoot:
    """A lone person before a still background is drawn on it. Otherwise each is drawn on black, and laid over it."""

    def __init__(
        self,
        cast: Sequence[Performance],
        canvases: Sequence[Canvas],
        scenery: Canvas,
        options: SceneOptions,
        models: Models,
        sharding: Sharding,
        labelled: bool,
        kept: dict[tuple, list[Stage]],
    ) -> None:
        """`scenery` is where the first one's photo lies as a background. `kept` holds stages for later scenes."""
        self._cast, self._canvases, self._scenery, self._options = cast, canvases, scenery, options
        self._models, self._sharding, self._body = models, sharding, models.dynamics.body
        self._whole, first = bool(options.canvas or options.place or len(cast) > 1), options.backgrounds[0].show
        self._layered = len(cast) > 1 or len(options.backgrounds) > 1 or first == TRANSPARENT or is_video(first)
        shown, self._matted = "black" if self._layered else first, labelled or self._layered
        windows, matted = self._windows(), self._matted
        if (key := (*canvases, *windows, shown, self._whole, matted)) not in kept:
            for old in list(kept)[:-1]:
                del kept[old]
            behind = None if shown == PHOTO else backdrop(shown, scenery.size, self._whole)
            members = zip(cast, canvases, windows, strict=True)
            stages = [
                Stage(one.person, self._body, one.actor, canvas, behind, window, matted)
                for one, canvas, window in members
            ]
            for stage, window in zip(
                stages, next(next(self._drawn(stages, schedule(np.zeros(1), sharding)))), strict=True
            ):
                stage.rest_on(window)
            kept[key] = stages
        self.stages = kept[key]

    def _box(self, member: Performance, canvas: Canvas) -> Float[np.ndarray, "2 2"]:
        box = canvas.from_photo(reach_box(member.person, self._body, member.actor) + member.travel)
        if choose_window(box, canvas.size)[1] > _LARGEST_SPARE_WINDOW:
            points, margin = member.poses.reshape(-1, 2), _MARGIN * member.torso
            box = canvas.from_photo(np.stack([points.min(axis=0) - margin, points.max(axis=0) + margin]))
        if self._matted or member.travel.any():  # all of them must lie in it, and not only what moves
            left, top, width, height = cv2.boundingRect((member.person.parsed.mask > 0).view(np.uint8))
            whole = canvas.from_photo(np.array([(left, top), (left + width, top + height)]) + member.travel)
            box = np.stack([np.minimum(box[0], whole[0]), np.maximum(box[1], whole[1])])
        return box

    def _windows(self) -> list[tuple[tuple[int, int], int]]:
        """All of one side."""
        boxes, size = list(map(self._box, self._cast, self._canvases)), self._scenery.size
        side = max(choose_window(box, size)[1] for box in boxes)
        corners = (choose_window(box, size, side)[0].tolist() for box in boxes)
        return [((left, top), side) for left, top in corners]

    def _drawn(self, stages: list[Stage], chunks: list[Chunk]) -> Iterator[Iterator[list[Window]]]:
        cast = [(stage.actor, member.start, member.cues) for stage, member in zip(stages, self._cast, strict=True)]
        return synthesize_chunks(self._models, cast, chunks, self._sharding)

    @cached_property
    def _emptied(self) -> Picture:
        return emptied([member.person for member in self._cast], self._body, self._scenery)

    def _backgrounds(self) -> Iterator[Frame]:
        """For each frame."""
        size, fps, changes = self._scenery.size, self._options.fps, self._options.backgrounds
        firsts = [int(np.ceil(round(change.at * fps, 6))) for change in changes]
        for change, first, end in zip(changes, firsts, [*firsts[1:], None], strict=True):
            if is_video(change.show):
                frames = playing(Path(change.show), size, self._whole, fps)
            elif change.show == TRANSPARENT:
                frames = itertools.repeat(np.zeros((*size[::-1], 4), np.uint8))
            else:
                frames = itertools.repeat(
                    self._emptied if change.show == PHOTO else backdrop(change.show, size, self._whole)
                )
            yield from itertools.islice(frames, None if end is None else end - first)

    def _laid(self, windows: list[Window], background: Frame) -> Frame:
        frame = background.copy()
        for stage, window in zip(self.stages, windows, strict=True):
            stage.lay(frame, window)
        return cv2.cvtColor(frame, cv2.COLOR_mRGBA2RGBA) if self._options.is_transparent else frame

    def frames(self, chunks: list[Chunk]) -> Iterator[Iterator[tuple[Frame, list[Window]]]]:
        """Each chunk's, with the windows that they were made of. Read the chunks in order."""
        backgrounds = self._backgrounds()

        def whole(windows: list[Window]) -> tuple[Frame, list[Window]]:
            return self._laid(windows, next(backgrounds)) if self._layered else self.stages[0].frame(
                windows[0]
            ), windows

        return (map(whole, chunk) for chunk in self._drawn(self.stages, chunks))
