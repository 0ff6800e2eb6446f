"""What many tests share."""

from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np

ROOT = Path(__file__).parents[2]


EXAMPLE_PHOTO = ROOT / "jaxanim" / "example" / "photo.png"


def joint(video, name):
    return video.poses[:, video.joints.index(name)]


def miss(video, name, point):
    return np.linalg.norm(joint(video, name) - point, axis=-1) / video.torso


@contextmanager
def compilations():
    """Collects the name of everything that is lowered for compiling, whether or not a cache then holds it."""
    names = []

    def listen(event, duration, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


TARGET = (690, 230)


SMALL = {"size": 256}
