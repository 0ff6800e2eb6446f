"""Motion taken from anyone's video, recording or saved poses, and scaled to the person."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats import mocap
from jaxanim.formats.tables import read_paths
from jaxanim.formats.video import read_timed
from jaxanim.motion.body import CONTROL_HZ, Body
from jaxanim.motion.retarget import recorded_motion
from jaxanim.rig.detect.filmed import Film, filmed
from jaxanim.scene.mimicry import mimic
from jaxanim.scene.moves import Track
from jaxanim.scene.options import MAX_SECONDS
from jaxanim.scene.plan import Plan

Motion = tuple[Float[np.ndarray, "frame"], Float[np.ndarray, "frame joint axis"]]
"""Times from 0, and keypoints in any unit: x right, y down, and depth if it is exact."""


def _saved(path: Path, body: Body) -> Motion:
    paths = read_paths(path, body.joints)
    if missing := [joint for joint in np.array(body.joints)[[0, *body.limb_joints.ravel()]] if joint not in paths]:
        raise InputError(f"{path} has no {missing[0]}_x column. Give poses from --save-poses, or use --track.")
    times = paths[body.effectors[0]][:, 0]
    if any((np.diff(rows[:, 0]) <= 0).any() for rows in paths.values()):
        raise InputError(f"The times in {path} must rise from row to row.")
    rows = [paths.get(joint, paths["pelvis"]) for joint in body.joints]
    return times, np.array(
        [[np.interp(times, table[:, 0], table[:, axis]) for axis in (1, 2)] for table in rows]
    ).transpose(2, 0, 1)


def _read(path: Path, body: Body) -> tuple[Motion, Film | None]:
    if mocap.kind_of(path) in mocap.KINDS:
        recording = mocap.read_recording(path, mocap.indexed_rate(path), MAX_SECONDS)
        try:
            points = recorded_motion(body, recording)
        except InputError as error:
            raise InputError(f"Cannot follow {path}. {error}") from error
        return (np.arange(len(points)) / CONTROL_HZ, points), None
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return _saved(path, body), None
    film = filmed(body, read_timed(path, MAX_SECONDS))
    return (film.times, film.points[..., :2]), film


@dataclass(frozen=True)
class Follow:
    """Move wrists, and the full body's ankles, as someone does in a clip. A video gives fingers and head too."""

    clip: Path | str
    _motions: dict[Body, tuple[Motion, Film | None]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def _motion(self, body: Body) -> tuple[Motion, Film | None]:
        if body not in self._motions:
            (times, points), film = _read(Path(self.clip), body)
            points = points - points[:, :1]
            torso = np.median(np.linalg.norm(points[:, body.limb_joints[:2, 0]].mean(axis=1), axis=-1))
            if not torso > 0:
                raise InputError(f"In {self.clip}, the shoulders are at the pelvis. Check its columns.")
            self._motions[body] = (times - times[0], points / torso), film
        return self._motions[body]

    def span(self, body: Body, now: float) -> tuple[float, float]:
        end = now + float(self._motion(body)[0][0][-1])
        return end, end + 1 / CONTROL_HZ

    def write(self, plan: Plan, now: float) -> None:
        body, paths = plan.body, []
        (times, points), film = self._motion(body)
        for number, (root, middle, end) in enumerate(body.limb_joints):
            # A limb looks its full length at times, unless it always points at the camera.
            length = sum(
                np.quantile(np.linalg.norm(points[:, a] - points[:, b], axis=-1), 0.9)
                for a, b in ((root, middle), (middle, end))
            )
            scale, pair = (
                plan.limbs[number] / max(length, 0.85 * plan.limbs[number]),
                body.limb_joints[[number | 1, number & ~1], 0],
            )
            theirs, ours = np.median(points[:, pair, :2], axis=0), plan.pose[pair] - plan.pose[0]
            # Between the two roots, x goes by their distance, so hands that meet still meet. Beyond, by the limb's.
            x, y = points[:, end, 0], points[:, end, 1]
            edges = np.sort(theirs[:, 0])
            x = np.interp(x, edges, ours[:, 0]) + scale * (x - x.clip(*edges))
            paths.append(np.column_stack([times, x, ours[:, 1].mean() + scale * (y - theirs[:, 1].mean())]))
        Track(*paths, units="body").write(plan, now)
        if film:
            mimic(film, plan, now)
