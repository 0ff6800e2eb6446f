"""Finding the body's keypoints among the joints of any skeleton.

Limbs are branches that come in matching pairs and hold two straight segments of about equal length. Names choose only
among the readings that this shape allows. A file of positions has no tree, so there the names decide.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from jaxanim.errors import InputError
from jaxanim.formats.recording import Recording
from jaxanim.motion.body import Body
from jaxanim.motion.joint_names import ARM, LEG, SIDES, named, side_of

_SAMPLED_FRAMES = 64
_RATIOS, _USUAL_RATIO = (0.5, 1.6), 0.93
"""Of a limb's lower segment to its upper."""
_ASIDE = 0.05
"""A limb begins at least this share of its upper segment from where it forks off."""
_STRAIGHT = 0.9
"""A segment may hold twist joints, but always spans this share of its bones' lengths."""
_BEND_COST, _JOINT_COST, _LENGTH_GAIN = 10, 0.2, 0.8
"""Against the ratio's logarithm: for what a segment loses by bending, each joint within, and the log of the length."""
_MISMATCH = 0.2
"""The limbs of a pair differ by less than this share of their length."""
_SMALLEST = 0.3
"""Of the longest limb. Anything shorter, such as a finger, is no limb and no trunk."""
_HEAD_HEIGHT, _HEAD_RADIUS = 1.38, 0.25
"""Where a head with no name is looked for, in torso lengths."""
_CLEAR = 0.02
"""Toes, knees and elbows must point by this many torso lengths to tell the front from the back."""


@dataclass(frozen=True)
class _Limb:
    joints: tuple[int, int, int]
    """Root, middle and end."""
    branch: list[int]
    lengths: Float[np.ndarray, "3"]
    """Along the branch, up to each of those from the one before."""
    votes: dict[tuple[str, ...], int]
    """How many of its joints are named as an arm's, and as a leg's."""
    cost: float

    @property
    def length(self) -> float:
        return float(self.lengths[1:].sum())


Pair = tuple[_Limb, _Limb]


@dataclass(frozen=True)
class _Tree:
    names: tuple[str, ...]
    parents: tuple[int, ...]
    points: Float[np.ndarray, "time node 3"]

    @cached_property
    def bones(self) -> Float[np.ndarray, "node"]:
        """Each joint's distance from its parent."""
        return np.median(np.linalg.norm(self.points - self.points[:, self.parents], axis=-1), axis=0)

    @cached_property
    def branches(self) -> list[list[int]]:
        """The longest way from each joint to a tip."""
        branches = [[node] for node in range(len(self.parents))]
        for node, parent in reversed(list(enumerate(self.parents))):
            if parent >= 0 and self.bones[branches[node]].sum() >= self.bones[branches[parent][1:]].sum():
                branches[parent] = [parent, *branches[node]]
        return branches

    def limb(self, first: int) -> _Limb | None:
        """The best reading of the branch that begins at a joint."""
        branch, readings = self.branches[first], []
        along, points = np.cumsum(self.bones[branch]), self.points[:, branch]
        spans = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1).min(axis=0)
        names: dict[tuple[str, ...], dict[str, int]] = {parts: named(self.names, branch, parts) for parts in (ARM, LEG)}
        for root, middle, end in itertools.combinations(range(len(branch)), 3):
            aside, upper, lower = lengths = np.diff([0, *along[[root, middle, end]]])
            if not (_RATIOS[0] * upper < lower < _RATIOS[1] * upper and aside > _ASIDE * upper):
                continue
            if (straight := min(spans[root, middle] / upper, spans[middle, end] / lower)) > _STRAIGHT:
                joints = branch[root], branch[middle], branch[end]
                votes = {
                    parts: sum(found.get(part) == joint for part, joint in zip(parts, joints, strict=True))
                    for parts, found in names.items()
                }
                cost = abs(np.log(lower / upper / _USUAL_RATIO)) + _BEND_COST * (1 - straight)
                cost += _JOINT_COST * (end - root) - _LENGTH_GAIN * np.log(upper + lower)
                readings.append(_Limb(joints, branch, lengths, votes, cost))
        return min(readings, key=lambda limb: (-max(limb.votes.values()), limb.cost), default=None)

    def pairs(self) -> dict[tuple[str, ...], Pair]:
        """The arms and the legs. Of two pairs that names do not tell apart, the longer is the legs."""
        forked = [node for node, parent in enumerate(self.parents) if parent >= 0 and self.parents.count(parent) > 1]
        pairs = [
            (one, other)
            for one, other in itertools.combinations(filter(None, map(self.limb, forked)), 2)
            if self.parents[one.branch[0]] == self.parents[other.branch[0]]
            and np.abs(one.lengths - other.lengths).sum() < _MISMATCH * one.length
        ]
        pairs.sort(key=lambda pair: -pair[0].length)
        pairs = [pair for pair in pairs if pair[0].length > _SMALLEST * pairs[0][0].length]
        found = {}
        for parts in (ARM, LEG):
            votes = [sum(2 * limb.votes[parts] - sum(limb.votes.values()) for limb in pair) for pair in pairs]
            if max(votes, default=0) > 0:
                found[parts] = pairs[int(np.argmax(votes))]
        nameless = [pair for pair in pairs if not any(pair[0].votes.values())]
        lacking = [parts for parts in (ARM, LEG) if parts not in found]
        return found | dict(zip(lacking, nameless[: len(lacking)][::-1], strict=False))

    def centre(self, pair: Pair) -> Float[np.ndarray, "time 3"]:
        return self.points[:, [limb.joints[0] for limb in pair]].mean(axis=1)

    def distances(self, place: Float[np.ndarray, "time 3"]) -> Float[np.ndarray, "node"]:
        return np.median(np.linalg.norm(self.points - place[:, None], axis=-1), axis=0)

    def pelvis(self, arms: Pair) -> int | None:
        """Without legs: the joint below the arms that makes the torso about as long as an arm."""
        spine, torsos = [arms[0].branch[0]], self.distances(self.centre(arms)) / arms[0].length
        while self.parents[spine[-1]] >= 0:
            spine.append(self.parents[spine[-1]])
        joints = [node for node in reversed(spine[1:]) if torsos[node] > _SMALLEST]
        return min(joints, key=lambda node: abs(np.log(torsos[node])), default=None)

    def left_first(self, pair: Pair, pairs: dict[tuple[str, ...], Pair], trunk: Float[np.ndarray, "time 3"]) -> Pair:
        """By their names, or else by where the front is: toes and knees point to it, and elbows away."""
        sides = [[side_of(self.names[node]) for node in limb.branch] for limb in pair]
        first, second = (found.count("left") - found.count("right") for found in sides)
        lead = float(first - second)
        if not lead:
            front = np.zeros_like(trunk)
            for parts, limbs in pairs.items():
                for limb in limbs:
                    root, middle, end, tip = self.points[:, [*limb.joints, limb.branch[-1]]].swapaxes(0, 1)
                    front += (root + end) / 2 - middle if parts == ARM else middle - (root + end) / 2 + tip - end
            across = self.points[:, pair[0].joints[0]] - self.points[:, pair[1].joints[0]]
            lead = float(np.mean(np.sum(np.cross(trunk, front) * across, axis=1)))
            if abs(lead) <= _CLEAR * np.mean(np.sum(trunk**2, axis=1) * np.linalg.norm(across, axis=1)):
                raise InputError("Nothing tells its left from its right. Put Left and Right in the limbs' names.")
        return pair if lead > 0 else pair[::-1]


def _by_shape(recording: Recording) -> dict[str, int]:
    points = recording.positions[:: -(-len(recording.positions) // _SAMPLED_FRAMES)].astype(float)
    if not np.isfinite(points).all():
        raise InputError("Its joints are not finite. Fill the gaps, or cut them out.")
    tree = _Tree(recording.names, recording.parents, points)
    pairs, found = tree.pairs(), {}
    if ARM in pairs and LEG in pairs:
        pelvis = tree.centre(pairs[LEG])
    elif ARM in pairs and (node := tree.pelvis(pairs[ARM])) is not None:
        pelvis, found["pelvis"] = points[:, node], node
    else:  # it will be refused, so the sides do not matter
        return {
            f"{side}_{part}": joint
            for parts, pair in pairs.items()
            for side, limb in zip(SIDES, pair, strict=True)
            for part, joint in zip(parts, limb.joints, strict=True)
        }
    trunk = tree.centre(pairs[ARM]) - pelvis
    for parts, pair in pairs.items():
        for side, limb in zip(SIDES, tree.left_first(pair, pairs, trunk), strict=True):
            found |= {f"{side}_{part}": joint for part, joint in zip(parts, limb.joints, strict=True)}
    gaps = tree.distances(pelvis + _HEAD_HEIGHT * trunk) / np.median(np.linalg.norm(trunk, axis=1))
    gaps[[node for limb in pairs[ARM] for node in limb.branch]] = np.inf
    found |= {"head": int(gaps.argmin())} if gaps.min() < _HEAD_RADIUS else {}
    return found | named(tree.names, range(len(gaps)), ["head"])


def _by_name(names: tuple[str, ...]) -> dict[str, int]:
    nodes = {side: [node for node, name in enumerate(names) if side_of(name) == side] for side in (*SIDES, None)}
    found = {f"{side}_{part}": node for side in SIDES for part, node in named(names, nodes[side], ARM + LEG).items()}
    has_hips = {"left_hip", "right_hip"} <= found.keys()
    return found | named(names, nodes[None], ["head"] if has_hips else ["head", "pelvis"])


def find_joints(body: Body, recording: Recording) -> dict[str, int]:
    """The node at each of the limbs' keypoints, at the head if there is one, and at the pelvis if there are no hips."""
    found = _by_shape(recording) if recording.parents else _by_name(recording.names)
    needed = [body.joints[joint] for joint in body.limb_joints.ravel()]
    needed += [] if "pelvis" in found else ["left_hip", "right_hip"]
    if missing := [joint for joint in dict.fromkeys(needed) if joint not in found]:
        remedy = "Export the whole skeleton" if recording.parents else "Name the joints so, as in left_elbow"
        if all(joint.endswith(LEG) for joint in missing) and ("pelvis" in found or "left_hip" not in missing):
            remedy = "Without legs, it can move only the upper body: leave out --body full"
        raise InputError(f"Its skeleton has no {', '.join(missing).replace('_', ' ')}. {remedy}.")
    return found
