"""Pretrained weights: one encoder, and the mappers that were fitted to it."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from torch import nn

from dellcli.config import ComponentConfig
from dellcli.envs.environment import spelling_key
from dellcli.envs.games import DATA, split_variant
from dellcli.errors import DellError, validate
from dellcli.interfaces import Encoder, Tensors
from dellcli.registry.components import build, options_of
from dellcli.runtime import compute
from dellcli.storage import store


class Exposure(BaseModel):
    """All that pretraining saw, validation games too."""

    games: list[str] = []
    types: list[str] = []

    def plus(self, games: list[str], types: list[str]) -> "Exposure":
        return Exposure(games=sorted({*self.games, *games}), types=sorted({*self.types, *types}))

    def overlap(self, games: list[str], allowed: bool) -> list[str]:
        """Those of `games` that pretraining saw, in any mode. Unless they are allowed, there must be none."""
        seen = {spelling_key(split_variant(game)[0]) for game in self.games}
        overlap = [game for game in games if spelling_key(split_variant(game)[0]) in seen]
        if overlap and not allowed:
            raise DellError(
                f"Pretraining saw {', '.join(overlap)}, so scores there would not count as unseen. "
                "Choose other games or weights, or pass --allow-overlap."
            )
        return overlap


class WeightsManifest(BaseModel):
    encoder: ComponentConfig
    mappers: dict[str, ComponentConfig]
    exposure: Exposure


@dataclass
class Weights:
    manifest: WeightsManifest
    groups: dict[str, Tensors]  # "encoder", and "mapper-NAME" for each mapper

    @classmethod
    def load(cls, folder: Path) -> "Weights":
        content, groups = store.load(folder, "weights")
        return cls(validate(WeightsManifest, content, folder / store.MANIFEST), groups)

    def save(self, folder: Path) -> None:
        store.save(folder, "weights", self.manifest.model_dump(), self.groups, self.encoder_hash())

    def encoder_hash(self) -> str:
        return state_hash(self.groups["encoder"])

    def mapper_state(self, mapper: ComponentConfig) -> Tensors | None:
        """The mapper's weights, if it was fitted with these very options."""
        held = self.manifest.mappers.get(mapper.name)
        return self.groups[f"mapper-{mapper.name}"] if held and same_options(held, mapper) else None


def same_options(one: ComponentConfig, other: ComponentConfig) -> bool:
    return options_of(one) == options_of(other)


def state_hash(state: Tensors) -> str:
    return store.checksum(store.serialise(state, {}))[:16]


def shipped_weights(encoder: str) -> Path | None:
    folder = DATA / "weights" / encoder
    return folder if folder.is_dir() else None


def freeze(module: nn.Module, state: Tensors, device: str) -> None:
    """Make `module` exactly what is stored, so that what is scored is what is deployed."""
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise DellError(f"The stored weights do not fit {type(module).__name__}: {error}") from None
    module.eval().requires_grad_(False).to(device)


def new_encoder(config: ComponentConfig, seed: int, *, fetch: bool) -> Encoder:
    with compute.seeded(seed):
        encoder = build(config)
        if fetch:
            encoder.initialise()
    return encoder
