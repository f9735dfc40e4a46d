"""Options of the built-in components, apart from them so that listing options does not import torch."""

from typing import Literal

from pydantic import Field

from dellcli import Options
from dellcli.rl import AdapterOptions, PpoLearnerOptions, PpoOptions


class VaeOptions(Options):
    lr: float = Field(2e-3, gt=0, description="Adam's peak learning rate")
    batch: int = Field(48, ge=2, le=4096, description="frames in a step")
    beta: float = Field(0.003, ge=0, description="weight of the KL term")


class SpriteNetOptions(Options):
    lr: float = Field(5e-3, gt=0, description="Adam's peak learning rate")
    batch: int = Field(32, ge=2, le=4096, description="frames in a step")


class TimmOptions(Options):
    model: str = Field("resnet18.a1_in1k", description="a name from timm.list_models")
    weights: str | None = Field(None, description="a local .safetensors file, in place of the hub's weights")
    size: int | None = Field(
        None,
        ge=32,
        le=1024,
        description="the side to which frames are scaled; by default 84, or the model's own if it needs that",
    )
    layer: int | None = Field(
        None, ge=0, description="the stage or block, from 0, whose map the policy reads as a grid; by default the last"
    )
    pretrained: bool = Field(True, description="if false, the layers stay untrained")


class CecOptions(Options):
    width: int = Field(256, ge=2, le=4096, description="size of the space in which prototypes live")
    lr: float = Field(2e-4, gt=0)


class MetaOptions(Options):
    lr: float = Field(1e-3, gt=0, description="of the outer loop")
    inner_lr: float = Field(0.5, gt=0)
    inner_steps: int = Field(10, ge=1, le=1000)


class EgocentricOptions(PpoLearnerOptions):
    lr: float = Field(6e-3, gt=0, description="Adam's learning rate, which falls to zero over the budget")


class EndToEndOptions(PpoOptions):
    """The usual Atari settings."""

    lr: float = Field(2.5e-4, gt=0)
    envs: int = Field(8, ge=1, le=256)
    rollout: int = Field(128, ge=1, le=4096)
    repeat: int = Field(1, ge=1, le=8)
    epochs: int = Field(4, ge=1, le=100)
    minibatch: int = Field(256, ge=2)
    gamma: float = Field(0.99, gt=0, le=1)
    gae_lambda: float = Field(0.95, ge=0, le=1)
    clip: float = Field(0.1, gt=0)
    noise_floor: float = Field(1e-8, gt=0)
    max_gradient: float = Field(0.5, ge=0)
    entropy: float = Field(0.01, ge=0)
    death_penalty: float = Field(0, ge=0)


class Sb3Options(AdapterOptions):
    algorithm: Literal["PPO", "A2C", "DQN"] = "PPO"
    lr: float | None = Field(
        None, gt=0, description="the learning rate; by default, the algorithm's usual one on Atari"
    )
    gamma: float = Field(0.99, gt=0, le=1)
    buffer: int = Field(50_000, ge=1, description="the most decisions in the replay of DQN")
