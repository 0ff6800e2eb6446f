import pytest

from jaxanim.config import DynamicsConfig, GeneratorConfig, HandsConfig, ParserConfig, PolicyConfig
from jaxanim.errors import InputError
from jaxanim.formats.checkpoint import open_checkpoint

from support.common import ROOT


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dynamics", DynamicsConfig),
        ("dynamics_full", DynamicsConfig),
        ("policy_holds", PolicyConfig),
        ("policy_full_holds", PolicyConfig),
        ("hands", HandsConfig),
        ("generator", GeneratorConfig),
        ("parser", ParserConfig),
    ],
)
def test_shipped_weights_come_from_the_committed_configs(name, settings):
    label = open_checkpoint(name.partition("_")[0], ROOT / "checkpoints" / name.removesuffix("_holds")).label
    assert settings(**label["config"]) == settings.load(ROOT / "configs" / f"{name}.yaml")


def test_the_papers_rewards_are_configs():
    for name, task in (("tracking", 0.1), ("reaching", 1.0)):
        config = PolicyConfig.load(ROOT / "configs" / f"paper_{name}.yaml")
        weights = {name: weight for name, weight in config.reward if weight}
        assert weights == {"task": task, "upright": 0.01, "control": 0.01, "alive": 1.0}
    paper = {"task": 0.05, "imitate": 0.05, "upright": 0.01, "control": 0.01, "alive": 0.5}
    for name in ("paper_full_body", "policy_full", "policy_full_finish"):
        assert paper.items() <= dict(PolicyConfig.load(ROOT / "configs" / f"{name}.yaml").reward).items()
    gan = GeneratorConfig.load(ROOT / "configs" / "paper_generator.yaml")
    assert (gan.patch, gan.learning_rate, gan.discriminator_rate, gan.sees) == (256, 1e-4, 1e-4, "pose")


@pytest.mark.parametrize("text", ["envs: -1", "envz: 1", "reward: {task: .nan}", "[1, 2]", "a: [", "minibatches: 7"])
def test_bad_settings_are_refused(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError):
        PolicyConfig.load(tmp_path / "a.yaml")
