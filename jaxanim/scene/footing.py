"""Moving the pelvis, so that feet stay on the floor. The simulated one is fixed, so this is kinematic."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

from jaxanim.arrays import minimum_jerk
from jaxanim.control.paths import LONGEST_REACH_SECONDS
from jaxanim.rig.raster import ramp
from jaxanim.scene.plan import FIXED_UNITS, Curve, Plan

_ON_THE_FLOOR, _PLAY = (0.09, 0.04), 0.1
"""In torso lengths: the heights between which a foot comes to stand; and how far its source may then shift."""
_SMOOTHING_STEPS, _RELEASE = 1.0, 0.6
"""Of the pelvis; and the share of a lifted foot's distance from its source that is left after a step."""
_FIRM = 0.5


def standing(plan: Plan, now: float, curves: Mapping[str, Curve], units: str) -> dict[str, Curve]:
    """Set the pelvis on its curve. The other curves, as they must then be: ankles stay on the floor, not under it."""
    ankles, start, fixed = (
        plan.body.effector_index[plan.body.grounded].tolist(),
        plan.pelvis(now)[0],
        units in FIXED_UNITS,
    )
    base = 0 if fixed else start * [1, 0]

    def place(name: str, seconds: np.ndarray) -> np.ndarray:
        joint = plan.body.joints.index(name)
        if name not in curves:
            return plan.pose[joint] + start * [1, 0] + np.zeros((len(seconds), 1))
        return plan.in_torsos(curves[name](seconds), units, joint) + base

    def pelvis(seconds: np.ndarray) -> np.ndarray:
        late = 1 - minimum_jerk(seconds / LONGEST_REACH_SECONDS)[:, None]
        return place("pelvis", seconds) - plan.pose[0] + late * (start + plan.pose[0] - place("pelvis", np.zeros(1)))

    def support(seconds: np.ndarray) -> np.ndarray:
        heights = [plan.pose[ankle, 1] - place(plan.body.joints[ankle], seconds)[:, 1] for ankle in ankles]
        return ramp(np.stack(heights, axis=1), *_ON_THE_FLOOR)

    def from_pelvis(name: str) -> Curve:
        rides = not fixed and name in curves and plan.body.joints.index(name) not in ankles
        return lambda seconds: place(name, seconds) - plan.pose[0] - (base if rides else pelvis(seconds))

    plan.acting.pelvis.set(plan.moment(now), pelvis)
    plan.acting.support.set(plan.moment(now), support)
    names = [*(name for name in curves if name != "pelvis"), *(plan.body.joints[ankle] for ankle in ankles)]
    return {name: from_pelvis(name) for name in names}


def stand_up(plan: Plan, now: float, seconds: float) -> None:
    """Back to the pelvis's place in the photo."""
    if (start := plan.pelvis(now)[0]).any():
        plan.acting.pelvis.set(plan.moment(now), lambda since: np.outer(1 - minimum_jerk(since / seconds), start))


def on_the_floor(
    feet: Float[np.ndarray, "frame 2 2"],
    flight: Float[np.ndarray, "frame"],
    floors: Float[np.ndarray, "2"],
    room: np.ndarray,
) -> tuple[Float[np.ndarray, "frame 2"], Float[np.ndarray, "frame 2 2"]]:
    """From feet relative to the pelvis, and how far the lower is off the floor: the places of the pelvis and the feet.

    The pelvis travels as the standing feet carry it, within the least and most x of `room`.
    """
    lowest = feet[..., 1].max(axis=1)
    heights = lowest[:, None] - feet[..., 1] + flight[:, None]
    stands = ramp(heights, *_ON_THE_FLOOR)
    both = np.minimum(stands[1:], stands[:-1])
    strides = -(both * np.diff(feet[..., 0], axis=0)).sum(axis=1) / both.sum(axis=1).clip(1)
    across, places = [0.0], [feet[0, :, 0]]
    for stride, shown, firm in zip(strides.tolist(), feet[1:, :, 0], stands[1:] > _FIRM, strict=True):
        across.append(min(max(across[-1] + stride, room[0]), room[1]))
        slip = np.clip(places[-1] - shown - across[-1], -_PLAY, _PLAY)
        places.append(shown + across[-1] + slip * np.where(firm, 1, _RELEASE))
    pelvis = np.column_stack([across, floors.max() - lowest - flight])
    return gaussian_filter1d(pelvis, _SMOOTHING_STEPS, 0, mode="nearest"), np.dstack(
        [places, floors - heights * (1 - stands)]
    )
