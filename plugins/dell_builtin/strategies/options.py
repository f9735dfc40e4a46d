"""Options of the strategies, apart from them so that listing options does not import torch."""

from pydantic import Field

from dellcli import Options


class EwcOptions(Options):
    strength: float = Field(100.0, ge=0, description="the weight of the penalty, lambda")
    online: bool = Field(False, description="pull towards the latest weights alone, and let old importances fade")
    fading: float = Field(0.95, gt=0, le=1, description="if online, the share of importance that outlasts a lesson")
    samples: int = Field(512, ge=1, le=100_000, description="states from which the Fisher information is estimated")


class ClearOptions(Options):
    cloning: float = Field(1.0, ge=0, description="the weight of the loss that holds old outputs in place")
    capacity: int = Field(16_384, ge=32, le=1_000_000, description="decisions in the reservoir, for all games together")


class PackNetOptions(Options):
    prune: float = Field(0.75, gt=0, lt=1, description="the share of the free weights that a lesson sets free again")
    retrain: float = Field(1 / 3, gt=0, lt=1, description="the share of a lesson that follows the pruning")


class L2Options(Options):
    strength: float = Field(0.01, ge=0, description="the weight of the penalty, lambda")


class RedoOptions(Options):
    threshold: float = Field(0.1, ge=0, lt=1, description="a unit is dormant below this share of the mean activity")
    period: int = Field(100, ge=0, description="updates between recyclings; 0 for none")
    shrink: float = Field(1.0, ge=0, le=1, description="what the weights are multiplied by before each later lesson")
    perturb: float = Field(0.0, ge=0, le=1, description="the share of an untrained network that is then added")


class ProgressiveOptions(Options):
    lateral: float = Field(0.01, ge=0, description="the first scale of what a column reads from earlier ones, alpha")


class ProgressCompressOptions(Options):
    lateral: float = Field(0.1, ge=0, description="the first scale of what a column reads from the knowledge base")
    strength: float = Field(1000.0, ge=0, description="the weight of the penalty while compressing, lambda")
    fading: float = Field(0.95, gt=0, le=1, description="the share of importance that outlasts a lesson")
    compress: float = Field(0.5, gt=0, le=100, description="updates of the knowledge base for each one of the lesson")
    samples: int = Field(512, ge=1, le=100_000, description="states from which the Fisher information is estimated")


class CompoNetOptions(Options):
    proposal: float = Field(1.0, ge=0, description="the first scale of the values that earlier modules propose")


class LowRankOptions(Options):
    rank: int = Field(32, ge=1, le=1024, description="of each adapter")
