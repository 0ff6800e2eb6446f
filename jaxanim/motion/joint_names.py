"""What exporters call the joints. Names mislead: a "shoulder" is often the collarbone, and a "leg" the hip or knee."""

import re
from collections.abc import Iterable, Sequence

SIDES = ("left", "right")
ARM, LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
_PATTERNS = {
    "shoulder": ("humerus|shldr|(?<!fore)(?<!lo)(?<!low)(?<!lower)arm(?!ature)", "shoulder"),
    "elbow": ("elbow|radius|forearm|lo(w|wer)?arm",),
    "wrist": ("wrist", "hand"),
    "hip": ("thigh|femur|up(per)?leg", "hip(?!joint)", "hip", "leg"),
    "knee": ("knee|shin|calf|tibia|lo(w|wer)?leg", "(?<!up)(?<!upper)leg"),
    "ankle": ("ankle", "foot"),
    "head": ("head$", "head", "nose"),
    "pelvis": ("pelvis|hips?$", "root"),
}
"""Best first."""
_ANY_PART = "|".join(pattern for part in (*ARM, *LEG) for pattern in _PATTERNS[part])


def _words(name: str) -> list[str]:
    """None for MakeHuman's filler bones, which repeat a real one's name after two underscores."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name.rpartition(":")[2])
    return [] if name.startswith("__") else re.findall(r"[a-z]+", spaced.lower())


def side_of(name: str) -> str | None:
    words = _words(name)
    for side in SIDES:
        if side[0] in words or any(re.match(f"{side}|.*{side}$|{side[0]}({_ANY_PART})", word) for word in words):
            return side
    return None


def named(names: Sequence[str], nodes: Iterable[int], parts: Sequence[str]) -> dict[str, int]:
    """For each part, the first of `nodes` with the best name for it, if any has one. No node serves twice."""
    spelled, found = {node: "".join(_words(names[node])) for node in nodes}, {}
    for part in reversed(parts):
        matches = (node for pattern in _PATTERNS[part] for node in spelled if re.search(pattern, spelled[node]))
        if (node := next(matches, None)) is not None:
            found[part] = node
            del spelled[node]
    return found
