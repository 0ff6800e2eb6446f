import os
from pathlib import Path

from jaxtyping import install_import_hook

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAXANIM_CACHE"] = str(Path(__file__).parents[1] / ".test_cache")
install_import_hook("jaxanim", "shapes.check")

import jax  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import jaxanim  # noqa: E402
from jaxanim import Reach, animate, envs  # noqa: E402
from jaxanim.cli.main import main  # noqa: E402
from jaxanim.runtime import devices  # noqa: E402
from jaxanim.runtime.cache import keep_compiled_programs  # noqa: E402
from jaxanim.runtime.sharding import Sharding  # noqa: E402
from jaxanim.train.policy.training import policy_training  # noqa: E402
from jaxanim.train.run import run  # noqa: E402

from support.common import ROOT, SMALL, TARGET  # noqa: E402
from support.training import PPO, weights  # noqa: E402

jax.config.update("jax_numpy_rank_promotion", "raise")
devices.use_device(count=2)
keep_compiled_programs()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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
    return jaxanim.Person.example("full")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder; returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return command


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """Weights from one device, and before training."""
    folder = tmp_path_factory.mktemp("alone") / "run"
    training = policy_training([(PPO, envs.env_spec("all"))], Sharding.of(1))
    run(training, [folder])
    return weights(folder), np.concatenate(
        [np.ravel(leaf) for leaf in jax.tree.leaves(training.state.learner.policy.params)]
    )


@pytest.fixture(scope="session")
def reach(person):
    return animate(person, Reach(left=TARGET), seconds=2, still=True, **SMALL)
