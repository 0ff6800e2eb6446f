"""Every training setting. Flags, YAML files and checkpoint metadata all come from these classes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from jaxanim.errors import InputError
from jaxanim.formats.validation import Strict, parsed
from jaxanim.formats.yaml_file import read_yaml

Count = Annotated[int, Field(gt=0)]
Natural = Annotated[int, Field(ge=0)]
Rate = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Precision = Literal["float32", "bfloat16"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Settings(Strict):
    @classmethod
    def load(
        cls, path: Path | str | None = None, overrides: dict[str, Any] | None = None, base: "Settings | None" = None
    ) -> Self:
        """The defaults or `base`, then a YAML file, then overrides with dotted names such as `reward.task`."""
        values = read_yaml(Path(path)) if path else None
        if isinstance(values, dict | None):
            values = (base.model_dump() if base else {}) | (values or {})
        return cls._checked(values).changed(overrides or {})

    def changed(self, overrides: dict[str, Any]) -> Self:
        values = self.model_dump()
        for name, value in overrides.items():
            group, _, leaf = name.rpartition(".")
            if isinstance(values.get(group), dict):
                values[group][leaf] = value
            else:
                values[name] = value
        return self._checked(values)

    def differences(self, stored: dict[str, Any], prefix: str = "") -> dict[str, str]:
        """For each setting that has another value in `stored`, by its dotted name, a phrase that gives both."""
        found: dict[str, str] = {}
        for name, value in self:
            if isinstance(value, Settings):
                found |= value.differences(stored.get(name, {}), f"{name}.")
            elif stored.get(name, value) != value:
                found[prefix + name] = f"{prefix}{name} was {stored[name]}, not {value}"
        return found

    @classmethod
    def _checked(cls, values: object) -> Self:
        try:
            return parsed(cls, values)
        except InputError as error:
            raise InputError(f"Bad settings: {error} See --help for each one.") from error


class DatasetConfig(Settings):
    episodes: Annotated[int, Field(ge=16)] = 4096
    """Simulated training episodes; validation and test each get an eighth as many."""
    steps: Annotated[int, Field(ge=16)] = 90
    """Control steps in an episode."""
    augment: bool = True
    """Add torque noise, pushes, mirroring, speeds, cameras, proportions and generated motion."""
    seed: Seed = 0


class DynamicsConfig(Settings):
    memory: Literal["angles", "plain"] = "angles"
    """What the model remembers: joint angles, or a plain LSTM cell over 2D keypoints."""
    width: Count = 96
    offset_width: Count = 32
    """Of the layer that moves projected joints to where real 2D keypoints lie."""
    epochs: Count = 200
    """At most; training ends when the rate has dropped three times."""
    updates: Count = 500
    """Per epoch."""
    batch: Count = 512
    """Single steps in an update."""
    windows: Count = 32
    """Multi-step rollouts in an update."""
    horizon: Annotated[int, Field(ge=2)] = 6
    """Steps in each of those rollouts."""
    learning_rate: Rate = 1e-3
    patience: Count = 10
    """Epochs with no better validation loss before the rate drops tenfold."""
    seed: Seed = 0


class GanSettings(Settings):
    iterations: Count = 100
    batch: Count = 8
    judge_width: Count = 24
    """Of the discriminators."""
    matching: Weight = 0.3
    """The weight of L1 on their features."""
    perceptual_blocks: Annotated[int, Field(ge=1, le=5)] = 3
    """How many of VGG's five LPIPS uses."""
    optimiser: Literal["muon", "adam"] = "adam"
    precision: Precision = "float32"
    """While training. bfloat16 pays on accelerators."""
    seed: Seed = 0


class GeneratorConfig(GanSettings):
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 48
    paints: Literal["limbs", "person"] = "limbs"
    """It shades moved limbs and what they bare, or repaints the whole person, face included."""
    sees: Literal["layers", "pose"] = "layers"
    """The warped photo beside the pose drawing, or the drawing alone, as in the paper."""
    updates: Count = 20
    """In each iteration."""
    patch: Annotated[int, Field(ge=32, le=256, multiple_of=32)] = 64
    """The side of the training crops; 256 is the whole picture."""
    variety: Share = 1.0
    """How much crops are recoloured. Above 0 they are also mirrored."""
    learning_rate: Rate = 1e-4
    discriminator_rate: Rate = 1e-4
    pixel: Weight = 2.0
    """The weight of L1 on pixels."""
    adversarial: Weight = 0.05
    perceptual: Weight = 0.0
    """The weight of LPIPS. Above 0, it downloads VGG."""
    temporal: Weight = 0.5
    """The two-frame discriminator's part in `adversarial` and `matching`. At 0, single frames are drawn."""
    face: Weight = 0.5
    """Likewise the face discriminator's."""
    perceptual_batch: Count = 3
    """How many of a batch's crops get LPIPS, which costs far more than the rest."""

    @model_validator(mode="after")
    def _check_input(self) -> Self:
        if self.sees == "pose" and self.paints != "person":
            raise ValueError("a generator that sees only the pose must paint the person")
        return self


PERSONAL = GeneratorConfig(
    paints="person",
    iterations=160,
    optimiser="muon",
    batch=4,
    patch=96,
    perceptual_batch=4,
    perceptual_blocks=4,
    variety=0,
    learning_rate=2e-3,
    perceptual=4,
    adversarial=0.02,
    matching=0.2,
    temporal=0,
)
"""The defaults for fine-tuning on one person's video."""


class HandsConfig(GanSettings):
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 32
    renders: Natural = 4000
    """Of the meshes, in all."""
    rendered_share: Share = 0.4
    """Of each batch."""
    updates: Count = 50
    """In each iteration."""
    learning_rate: Rate = 1.5e-3
    discriminator_rate: Rate = 4e-4
    pixel: Weight = 3.0
    """The weight of L1 on pixels and on opacity."""
    adversarial: Weight = 0.02
    perceptual: Weight = 2.0
    """The weight of LPIPS. Above 0, it downloads VGG."""
    perceptual_batch: Count = 4
    """How many of a batch's crops get LPIPS, which costs far more than the rest."""


class ParserConfig(Settings):
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 32
    synthetic: Natural = 60
    """Rendered people, beside the labelled photos."""
    iterations: Count = 60
    updates: Count = 50
    """In each iteration."""
    batch: Count = 8
    patch: Annotated[int, Field(ge=3, le=24)] = 10
    """The side of the training patches, in DINOv2's tokens."""
    learning_rate: Rate = 2e-3
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """Of the tokens' channels."""
    seed: Seed = 0


class RewardWeights(Settings):
    task: Weight = 3.0
    posture: Weight = 1.0
    upright: Weight = 0.3
    control: Weight = 0.003
    alive: Weight = 2.0
    imitate: Weight = 0.6
    depth: Weight = 1.0
    smooth: Weight = 0.15
    steady: Weight = 1.0
    anatomy: Weight = 1.0


class Randomisation(Settings):
    strength: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Each motor is up to this share weaker or stronger."""
    delay: Share = 0.0
    """Actions take effect up to this share of a step late."""
    noise: Weight = 0.0
    """On the keypoints that the policy sees, in torso lengths."""


Task = Literal["all", "tracking", "reaching", "recovery"]


class PolicyConfig(Settings):
    task: Task = "all"
    """What episodes ask for."""
    reward: RewardWeights = RewardWeights()
    randomise: Randomisation = Randomisation()
    posture: bool = False
    """Also learn goals for elbows, knees, neck and head, in a body that tenses while its goals stay still."""
    episode_steps: Count = 120
    overreach: Rate = 1.2
    """Radians beyond a limb's human range that end an episode of PPO, as a fall does."""
    width: Count = 128
    mirror: bool = True
    """Left and right share their weights, unless there are reward terms of your own."""
    tracks: Count = 4096
    """Episodes drawn at a time; resets choose among them, and they are redrawn as they wear out."""
    replays: Count = 3
    """How often each is played before that. The host draws them, so an accelerator wants 20 or more."""
    evaluations: Natural = 10
    """How often the run is scored on held-out clips."""
    steps: Natural = 10_000_000
    """PPO's length, in environment steps."""
    iterations: Natural | None = None
    """Or in iterations."""
    envs: Count = 1024
    unroll: Count = 8
    """Steps of each environment in one PPO iteration."""
    epochs: Count = 2
    minibatches: Count = 4
    learning_rate: Rate = 2e-3
    final_rate: Share = 0.05
    """The share of it that is left at the end; 1 keeps it."""
    target_kl: Weight = 0.0
    """Above 0, the rate adapts to keep each iteration's KL divergence near this instead."""
    noise: Rate = 0.75
    final_noise: Rate = 0.2
    """The standard deviation of PPO's actions goes from one to the other, in quarters of a motor's strength."""
    learn_noise: bool = False
    """Learn it instead, as `entropy` above 0 does."""
    discount: Share = 0.92
    gae_lambda: Share = 0.8
    clip: Rate = 0.2
    entropy: Weight = 0.0
    advantage_clip: Rate = 6.0
    """In typical advantages."""
    limb_credit: Share = 1.0
    """How far each limb is judged without the other limbs' rewards."""
    residual: Share = 1.0
    """The share of the running mean of its actions that a new policy adds to each."""
    depth_loss: Weight = 1.0
    """It teaches the recurrent state each bone's depth and the arms' angles."""
    optimiser: Literal["muon", "adam"] = "muon"
    """PPO's. Adam wants about half the rate."""
    precision: Precision = "float32"
    """Of the matrix products in PPO's updates."""
    tune_iterations: Natural = 150
    """Of fine-tuning by gradients through the learned model, after PPO."""
    tune_updates: Count = 25
    """In each of those iterations."""
    tune_envs: Count = 48
    tune_horizon: Count = 32
    tune_learning_rate: Rate = 1.5e-3
    tune_damping: Share = 0.98
    """The share of the gradient that passes back through each step."""
    tune_noise: Weight = 0.02
    """On each action, so that the policy learns to correct small errors, such as the model's own."""
    tune_hold: Natural = 300
    """Steps for which targets that have come to rest are then held, on average, if the body keeps moving."""
    tune_rest: Weight = 20.0
    """The weight of the keypoints' speed while targets are at rest."""
    tune_ease: Weight = 6.0
    """The weight of an idle arm's quick corrections, without which it swings."""
    seed: Seed = 666

    @property
    def ppo_iterations(self) -> int:
        return -(-self.steps // (self.envs * self.unroll)) if self.iterations is None else self.iterations

    def changed(self, overrides: dict[str, Any]) -> Self:
        return super().changed({"iterations": None} | overrides if "steps" in overrides else overrides)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.envs * self.unroll % self.minibatches:
            raise ValueError("minibatches must divide envs × unroll")
        if not self.ppo_iterations + self.tune_iterations:
            raise ValueError("PPO's length and tune_iterations cannot both be 0")
        return self
