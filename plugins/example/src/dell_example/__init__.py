"""Registers the package's components. Nothing here imports torch."""

from collections.abc import Iterator

from pydantic import Field

from dellcli import Entry, Options, hookimpl


class PixelOptions(Options):
    side: int = Field(21, ge=4, le=42, description="of the shrunken screen")


@hookimpl
def dell_encoders() -> Iterator[Entry]:
    yield Entry("pixels", "dell_example.pixels:Pixels", "The screen, shrunk", "dell_example:PixelOptions")


@hookimpl
def dell_agents() -> Iterator[Entry]:
    yield Entry("one-button", "dell_example.one_button:OneButton", "Holds the action that paid most")


@hookimpl
def dell_environments() -> Iterator[Entry]:
    yield Entry("minatar", "dell_example.minatar_games:MinAtar", "Three of MinAtar's miniature Atari games")
