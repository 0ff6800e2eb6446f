"""Motion taken from anyone's clip, and scaled to the person."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.errors import InputError
from jaxanim.motion.body import CONTROL_HZ, FULL, Body
from jaxanim.rig.raster import ramp
from jaxanim.runtime import console
from jaxanim.scene.footing import on_the_floor
from jaxanim.scene.mimicry import mimic
from jaxanim.scene.moves import POSTURE, SETTLING_SECONDS, Track
from jaxanim.scene.plan import Plan
from jaxanim.scene.sources import Source, read_source

_SHORTEST_BONE, _FULL_LENGTH = 0.8, 0.9
"""Theirs is at least this share of ours; and the quantile of its lengths in the picture at which it lies flat."""
_SURELY_SHORTENED = (0.93, 0.8)
"""Of their full length: between these, a detector's trunk or head is believed to tip towards the camera."""
_EDGE_ROOM = 0.7
"""Torso lengths that the pelvis keeps from the frame's sides as it travels."""


def _bone(theirs: Float[np.ndarray, "step 2"], ours: float) -> Float[np.ndarray, "step 2"]:
    """In their directions, at our length. A bone lies flat at times, unless it always points at the camera."""
    return theirs * ours / max(np.quantile(np.linalg.norm(theirs, axis=1), _FULL_LENGTH), _SHORTEST_BONE * ours)


def _upright(
    theirs: Float[np.ndarray, "step 2"], ours: Float[np.ndarray, "2"], exact: bool
) -> Float[np.ndarray, "step 2"]:
    """As `_bone`, for the trunk or the head, which stay as long as in the photo unless they clearly bow."""
    size = float(np.linalg.norm(ours))
    bone = _bone(theirs, size)
    shares = np.linalg.norm(bone, axis=1, keepdims=True).clip(1e-6) / size
    return bone if exact else bone / shares * (1 + (shares - 1) * ramp(shares, *_SURELY_SHORTENED))


def _retargeted(plan: Plan, source: Source) -> Float[np.ndarray, "step joint 2"]:
    """Each of our bones points as theirs does."""
    body, theirs, photo = plan.body, source.points, plan.pose - plan.pose[0]
    neck, head = body.index("neck", "head")
    lengths, ours = plan.scales * np.linalg.norm(body.of_bones("offset"), axis=1), np.full_like(theirs, np.nan)
    their_neck = theirs[:, body.limb_joints[:2, 0]].mean(axis=1)
    ours[:, neck] = _upright(their_neck, photo[neck], source.exact)
    ours[:, head] = ours[:, neck] + _upright(theirs[:, head] - their_neck, photo[head] - photo[neck], source.exact)
    for number, (root, middle, end) in enumerate(body.limb_joints):
        twin, grounded = body.limb_joints[number ^ 1, 0], body.grounded[number]
        half, centre = (theirs[:, root] - theirs[:, twin]) / 2, (theirs[:, root] + theirs[:, twin]) / 2
        girdle = _bone(half, float(np.linalg.norm(photo[root] - photo[twin])) / 2)
        ours[:, root] = photo[root] if grounded else ours[:, neck] + girdle
        ours[:, middle] = ours[:, root] + _bone(theirs[:, middle] - theirs[:, root], float(lengths[middle - 1]))
        ours[:, end] = ours[:, middle] + _bone(theirs[:, end] - theirs[:, middle], float(lengths[end - 1]))
        # Between the two roots, x goes by their distance, so hands that meet still meet.
        across = (theirs[:, end, 0] - centre[:, 0]) / np.copysign(np.abs(half[:, 0]).clip(0.05), half[:, 0])
        between = (0 if grounded else ours[:, neck, 0]) + across.clip(-1, 1) * girdle[:, 0]
        shift = (between - ours[:, end, 0]) * ramp(np.abs(across), 1.0, 0.5)
        ours[:, [middle, end], 0] += np.outer(shift, [0.25, 1])
    return ours


@dataclass(frozen=True)
class Follow:
    """Move as someone does in a clip, from its time `start` to `end`. A video gives fingers and head too."""

    clip: Path | str
    start: float = 0.0
    end: float | None = None
    fps: float | None = None
    """Of a recording or of OpenPose's frames, in place of what they say."""
    _sources: dict[Body, Source] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.start < (np.inf if self.end is None else self.end) or not 1 <= (self.fps or 1) <= 1000:
            raise InputError(
                "A clip's part must start at 0 or later and before its end, and its fps be from 1 to 1000."
            )

    def source(self, body: Body) -> Source:
        if body not in self._sources:
            self._sources[body] = source = read_source(Path(self.clip), body, self.start, self.end, self.fps)
            if stretches := ", ".join(f"{first:.1f} to {last:.1f} s" for first, last in source.unfollowed):
                console.say(f"{self.clip} could not be followed from {stretches}: nobody shows, or only from the side.")
        return self._sources[body]

    def lead(self, body: Body) -> float:
        """A clip that would be over before the arms arrive waits for them."""
        return LONGEST_REACH_SECONDS * (len(self.source(body).points) <= LONGEST_REACH_SECONDS * CONTROL_HZ)

    def span(self, body: Body, now: float) -> tuple[float, float]:
        end = now + self.lead(body) + (len(self.source(body).points) - 1) / CONTROL_HZ
        return end, end + (SETTLING_SECONDS if self.lead(body) else 1 / CONTROL_HZ)

    def write(self, plan: Plan, now: float) -> None:
        body, source, lead = plan.body, self.source(plan.body), self.lead(plan.body)
        ours = _retargeted(plan, source)
        if body.grounded.any():
            feet, view = body.effector_index[2:], plan.in_torsos(plan.setting.view, "pixels", 0)[:, 0] - plan.pose[0, 0]
            room = np.array([min(view[0] + _EDGE_ROOM, 0), max(view[1] - _EDGE_ROOM, 0)])
            ours[:, 0], ours[:, feet] = on_the_floor(
                ours[:, feet], source.flight, plan.pose[feet, 1] - plan.pose[0, 1], room
            )
        waits = max(source.first - LONGEST_REACH_SECONDS, 0.0)
        times = np.arange(len(ours)) / CONTROL_HZ + lead - waits
        paths = {
            name: np.column_stack([times, ours[:, joint]])[times >= 0]
            for joint, name in enumerate(body.joints)
            if np.isfinite(ours[:, joint]).all()
        }
        if not paths.keys() & set(body.effectors):
            raise InputError(f"{self.clip} never shows a whole arm. Use another clip.")
        posture = {name: paths[name] for name in POSTURE if name in paths}
        Track(*map(paths.get, FULL.effectors), units="body", posture=posture).write(plan, now + waits)
        if source.film:
            mimic(source.film, plan, now + lead)
