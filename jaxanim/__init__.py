"""One photo of a person in; a video out in which they reach, follow paths and recover from pushes."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxanim import envs
    from jaxanim.algorithm import Models, synthesize
    from jaxanim.config import PolicyConfig
    from jaxanim.errors import InputError
    from jaxanim.evaluate.motion import evaluate_policy
    from jaxanim.rig.person import Person
    from jaxanim.scene.expressions import Hand, Look, Point
    from jaxanim.scene.follow import Follow
    from jaxanim.scene.gestures import Gesture
    from jaxanim.scene.moves import At, Hold, Push, Reach, Rest, Timeline, Torque, Track
    from jaxanim.script.render import render
    from jaxanim.train.policy.training import train_policy
    from jaxanim.video.animate import Role, animate, animate_together
    from jaxanim.video.video import Video

__version__ = "0.2.0"

# Loaded on first use, so that `jaxanim --help` does not wait for JAX.
_HOMES = {
    "algorithm": ("Models", "synthesize"),
    "config": ("PolicyConfig",),
    "errors": ("InputError",),
    "evaluate.motion": ("evaluate_policy",),
    "rig.person": ("Person",),
    "scene.expressions": ("Hand", "Look", "Point"),
    "scene.follow": ("Follow",),
    "scene.moves": ("At", "Hold", "Push", "Reach", "Rest", "Timeline", "Torque", "Track"),
    "script.render": ("render",),
    "scene.gestures": ("Gesture",),
    "train.policy.training": ("train_policy",),
    "video.animate": ("Role", "animate", "animate_together"),
    "video.video": ("Video",),
}
__all__ = ["envs", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    if name == "envs":
        return importlib.import_module("jaxanim.envs")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"jaxanim.{module}"), name)
    raise AttributeError(f"module 'jaxanim' has no attribute {name!r}")
