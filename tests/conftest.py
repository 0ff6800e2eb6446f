import os
from contextlib import contextmanager
from pathlib import Path

from jaxtyping import install_import_hook

os.environ["JAX_PLATFORMS"] = "cpu"
install_import_hook("jaxanim", "shapes.check")

import jax  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import jaxanim  # noqa: E402
from jaxanim import devices  # noqa: E402
from jaxanim.cli.main import main  # noqa: E402

jax.config.update("jax_numpy_rank_promotion", "raise")
devices.use_device(count=2)
devices.keep_compiled_programs()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
EXAMPLE_PHOTO = ROOT / "jaxanim" / "example" / "photo.png"


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.exists():
        pytest.skip("needs the real recordings and photos")
    return folder


@pytest.fixture(scope="session")
def models():
    return jaxanim.Models.load()


@pytest.fixture(scope="session")
def person():
    return jaxanim.Person.example()


@pytest.fixture(scope="session")
def whole_person():
    from jaxanim.train.mannequin import standing

    return jaxanim.Person(*standing())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder; returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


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
