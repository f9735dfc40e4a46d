"""Options of the strategies, apart from them so that listing options does not import torch."""

from pydantic import Field

from dellcli import Options


class EwcOptions(Options):
    strength: float = Field(10.0, ge=0, description="the weight of the penalty, lambda")
    online: bool = Field(False, description="pull towards the latest weights alone, and let old importances fade")
    fading: float = Field(0.95, gt=0, le=1, description="if online, the share of importance that outlasts a lesson")
    samples: int = Field(512, ge=1, le=100_000, description="states from which the Fisher information is estimated")


class ClearOptions(Options):
    cloning: float = Field(1.0, ge=0, description="the weight of the loss that holds old outputs in place")
    capacity: int = Field(16_384, ge=32, le=1_000_000, description="decisions in the reservoir, for all games together")


class PackNetOptions(Options):
    prune: float = Field(0.75, gt=0, lt=1, description="the share of the free weights that a lesson sets free again")
    retrain: float = Field(1 / 3, gt=0, lt=1, description="the share of a lesson that follows the pruning")
