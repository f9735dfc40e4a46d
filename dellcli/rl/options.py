"""Options of the algorithms. Nothing here imports torch."""

from typing import Literal

from pydantic import Field

from dellcli.config import Options


class RolloutOptions(Options):
    envs: int = Field(16, ge=1, le=256, description="copies of the game that run side by side")
    repeat: int = Field(2, ge=1, le=8, description="steps for which a decision holds")
    death_penalty: float = Field(0.25, ge=0, description="taken from the reward when a life or the game is lost")


class PpoOptions(RolloutOptions):
    lr: float = Field(3e-3, gt=0, description="Adam's learning rate, which falls to zero over the budget")
    rollout: int = Field(32, ge=1, le=4096, description="decisions in each environment between updates")
    epochs: int = Field(2, ge=1, le=100)
    minibatch: int = Field(128, ge=2)
    gamma: float = Field(0.98, gt=0, le=1)
    gae_lambda: float = Field(0.92, ge=0, le=1)
    clip: float = Field(0.2, gt=0)
    entropy: float = Field(0.025, ge=0)
    noise_floor: float = Field(0.01, gt=0, description="added to the deviation that scales advantages")
    max_gradient: float = Field(0, ge=0, description="the norm to which gradients are clipped; 0 for none")


class PpoLearnerOptions(PpoOptions):
    input: Literal["features", "embedding"] = Field("features", description="what the policy reads")
    temperature: float = Field(0.5, ge=0.01, description="of the stored policy in play; in learning it is 1")
