"""Typed options of components. This module does not import torch, so listing options stays quick."""

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    """Subclass this and add fields with defaults. `--set` reaches them and reports record them."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AgentOptions(Options):
    shots: int = Field(5, ge=1, le=100, description="embeddings kept for each task")
    transfer: bool = Field(False, description="offer the learner stored policies to start from")
