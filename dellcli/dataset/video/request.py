"""One video to import, as a user describes it."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from dellcli.config import Box, Options


class VideoRequest(Options):
    video: Path
    game: str
    score_box: Box | None = None
    crop: Box | None = None
    start: float = Field(0, ge=0)
    end: float | None = None
    type: str | None = Field(None, max_length=100)
    description: str | None = Field(None, max_length=2000)

    @field_validator("start", "end", mode="before")
    @classmethod
    def _read_time(cls, time: Any) -> Any:
        if isinstance(time, str) and re.fullmatch(r"(\d+:){1,2}\d+(\.\d*)?", time):
            return sum(float(part) * 60**place for place, part in enumerate(reversed(time.split(":"))))
        return time

    @model_validator(mode="after")
    def _check_span(self) -> "VideoRequest":
        if self.end is not None and self.end <= self.start:
            raise ValueError("the end must come after the start")
        return self
