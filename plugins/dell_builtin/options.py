"""Options of the built-in components, apart from them so that listing options does not import torch."""

from pydantic import Field

from dellcli import Options


class VaeOptions(Options):
    lr: float = Field(2e-3, gt=0, description="Adam's peak learning rate")
    batch: int = Field(48, ge=2, le=4096, description="frames in a step")
    beta: float = Field(0.003, ge=0, description="weight of the KL term")
