"""Options of the algorithms. Nothing here imports torch."""

from typing import Literal

from pydantic import Field

from dellcli.config import Options


class RolloutOptions(Options):
    """The options of `Rollout`."""

    envs: int = Field(16, ge=1, le=256, description="copies of the game that run side by side")
    repeat: int = Field(2, ge=1, le=8, description="steps for which a decision holds")
    death_penalty: float = Field(0.25, ge=0, description="taken from the reward when a life or the game is lost")


class PpoOptions(RolloutOptions):
    """The options of `Ppo`."""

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
    """The options of `PpoLearner`."""

    input: Literal["features", "embedding"] = Field("features", description="what the policy reads")
    temperature: float = Field(0.5, ge=0.01, description="of the stored policy in play; in learning it is 1")


class AdapterOptions(RolloutOptions):
    """The usual Atari settings of other libraries."""

    envs: int = Field(8, ge=1, le=256, description="copies of the game that run side by side")
    repeat: int = Field(1, ge=1, le=8, description="steps for which a decision holds")
    death_penalty: float = Field(0, ge=0, description="taken from the reward when a life or the game is lost")
    input: Literal["auto", "frames", "features", "embedding"] = Field(
        "auto", description="what the policy reads; auto is the encoder's features, or frames if there is no encoder"
    )


class ReplayOptions(RolloutOptions):
    """The options of `ReplayLearner`."""

    view: Literal["auto", "plain", "change", "ego"] = Field(
        "auto", description="how the policy reads the features; auto is plain if they show motion, and otherwise ego"
    )
    repeat: int = Field(1, ge=1, le=8, description="steps for which a decision holds")
    death_penalty: float = Field(0.5, ge=0, description="taken from the reward when a life or the game is lost")
    hidden: int = Field(96, ge=16, le=2048, description="units in each of the two layers")
    lr: float = Field(2e-3, gt=0, description="AdamW's learning rate, which falls to a fifth in the second half")
    weight_decay: float = Field(0.75, ge=0)
    damping: float = Field(2.0, ge=0, description="how much smaller the steps are for inputs that are seldom in use")
    minibatch: int = Field(512, ge=2)
    replay_ratio: int = Field(8, ge=1, le=256, description="decisions replayed for each one played")
    replay_mb: int = Field(2200, ge=1, description="the most that the replay may hold; older decisions make way")
    first_gamma: float = Field(0.985, gt=0, lt=1, description="the discount at first; it reaches gamma halfway")
    gamma: float = Field(0.9925, gt=0, le=1, description="the discount for each decision")
    trace_decay: float = Field(0.95, ge=0, le=1, description="the lambda of Q(lambda)")
    trace_cut: float = Field(0.3, ge=0, description="the disadvantage behind which the trace fades to 1/e; 0 is off")
    action_gap: float = Field(0.6, ge=0, lt=1, description="the share of an action's disadvantage taken off its target")
    reward_power: float = Field(0.5, ge=0, le=1, description="rewards are raised to this; 0 keeps only their sign")
    epsilon: float = Field(
        0.03, ge=0, le=1, description="the chance in two steps of starting a random action, in the end"
    )
