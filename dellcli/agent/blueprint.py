"""Building an agent: everything is checked first, and the slow work comes after."""

import logging
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dellcli import compute
from dellcli.agent import store
from dellcli.agent.system import Component, System, choose_system, component, options_by_kind
from dellcli.agent.weights import Exposure, Weights, freeze, same_options, shipped_weights, state_hash
from dellcli.atari.games import find_game, spelling_key
from dellcli.dataset.record import default_dataset, default_games
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.interfaces import Agent, Encoder, Mapper, Parts, Tensors
from dellcli.pretraining.mapper import embed_games, fit_mapper
from dellcli.registry.catalogue import catalogue
from dellcli.registry.file import Preset
from dellcli.seeds import derive

log = logging.getLogger(__name__)

# The share of the default dataset on which a mapper is fitted on the spot.
SPOT_GAMES, SPOT_FRAMES = 24, 1200
MIN_STEPS_PER_ENV = 16


@dataclass(frozen=True)
class Blueprint:
    system: System
    weights: Weights | None
    preset: Preset

    @property
    def mapper_state(self) -> Tensors | None:
        return self.weights.mapper_state(self.system.mapper) if self.weights and self.system.mapper else None

    @property
    def exposure(self) -> Exposure:
        seen = self.weights.manifest.exposure if self.weights else Exposure()
        if self.system.mapper and self.mapper_state is None:
            games = default_games(min(SPOT_GAMES, self.preset.dataset_games))
            return seen.plus(games, [find_game(game).type for game in games])
        return seen

    @property
    def heavy(self) -> bool:
        return any(getattr(part.offer().load(), "heavy", False) for part in self.system.components())

    def describe(self) -> Json:
        """The system, and which weights it starts from, for a config."""
        mapper: Any = None
        if self.system.mapper:
            spot = {"games": len(self.exposure.games), "steps": self.preset.mapper_steps}
            mapper = state_hash(self.mapper_state) if self.mapper_state else {"fitted_on_the_spot": spot}
        encoder = self.weights.encoder_hash() if self.weights else None
        return self.system.model_dump() | {"weights": {"encoder": encoder, "mapper": mapper}}

    def check_room(self, tasks: int, learn_steps: int) -> None:
        """Refuse work that could need more tasks than the agent holds, or too few steps to learn from."""
        for part in self.system.components():
            built = part.offer().load()
            if (most := getattr(built, "max_tasks", None)) is not None and tasks > most:
                raise DellError(
                    f"This run could need {tasks} tasks, and the {part.kind} '{part.name}' holds at most {most}. "
                    "Shorten the run: it may need a task for each session, or under --switch first for each game."
                )
            envs = part.options.get("envs", getattr(built, "num_envs", 1))
            if learn_steps < (fewest := MIN_STEPS_PER_ENV * envs):
                raise DellError(f"--learn-steps must be at least {fewest} for the {part.kind} '{part.name}'.")

    def frozen_states(self, seed: int, device: str, threads: int) -> dict[str, Tensors]:
        """The encoder's and the mapper's weights, made now if they were not pretrained."""
        states: dict[str, Tensors] = {}
        if self.system.encoder:
            encoder = new_encoder(self.system.encoder, derive(seed, "encoder"), fetch=self.weights is None)
            states["encoder"] = self.weights.groups["encoder"] if self.weights else store.stored_state(encoder)
            freeze(encoder, states["encoder"], device)
            if self.system.mapper:
                states["mapper"] = self.mapper_state or self._fit_mapper(self.system.mapper, encoder, threads)
        return states

    def _fit_mapper(self, mapper: Component, encoder: Encoder, threads: int) -> Tensors:
        log.info("Fitting the mapper '%s' to this encoder. `dell pretrain` can do that once for all.", mapper.name)
        dataset = default_dataset(
            min(SPOT_GAMES, self.preset.dataset_games), min(SPOT_FRAMES, self.preset.dataset_frames), threads
        )
        with compute.torch_threads(threads):
            state, _ = fit_mapper(mapper, embed_games(encoder, dataset, 0), self.preset.mapper_steps, 0)
        return state


def new_encoder(choice: Component, seed: int, *, fetch: bool) -> Encoder:
    with compute.seeded(seed):
        encoder = choice.build()
        if fetch:
            encoder.initialise()
    return encoder


def trainable(encoder: Component) -> bool:
    return encoder.offer().load().pretrain is not Encoder.pretrain


def draw_up(
    method: str,
    names: Mapping[str, str | None],
    settings: Mapping[str, Any] | None,
    pretrained: Path | None,
    preset: str,
) -> Blueprint:
    """Choose components and find their weights, or say why they cannot run together."""
    weights = Weights.load(pretrained) if pretrained else None
    if weights:
        held = weights.manifest.encoder.name
        if names.get("encoder") not in (None, held):
            raise DellError(f"{pretrained} holds the encoder '{held}', not '{names['encoder']}'.")
        if not (names.get("encoder") or catalogue().method(method).encoder):
            raise DellError(f"The method '{method}' has no encoder, so it has no use for --pretrained.")
        names = {**names, "encoder": held}
    system = choose_system(method, names, settings)
    if system.encoder and not weights:
        if pretrained := shipped_weights(system.encoder.name):
            weights = Weights.load(pretrained)
        elif trainable(system.encoder):
            name = system.encoder.name
            raise DellError(f"The encoder '{name}' has no weights. Run `dell pretrain --encoder {name}` first.")
    if weights:
        system = _adopt_options(system, weights, options_by_kind(settings))
    blueprint = Blueprint(system, weights, catalogue().preset(preset))
    if system.mapper and blueprint.mapper_state is None and system.mapper.offer().load().slow_to_fit:
        assert system.encoder is not None
        source = ["--pretrained", str(pretrained)] if weights else ["--encoder", system.encoder.name]
        changed = ("mapper.",) if weights else ("mapper.", "encoder.")
        options = [f"--set={key}={value}" for key, value in (settings or {}).items() if key.startswith(changed)]
        command = shlex.join(["dell", "pretrain", *source, "--mapper", system.mapper.name, *options])
        raise DellError(f"The mapper '{system.mapper.name}' was not fitted to this encoder. Run `{command}`.")
    return blueprint


def _adopt_options(system: System, weights: Weights, options: dict[str, Json]) -> System:
    """Pretrained components keep the options that they were trained with."""
    held = weights.manifest.encoder
    encoder = component("encoder", held.name, held.options | options["encoder"])
    if not same_options(encoder, held):
        raise DellError("The encoder's options are fixed by its weights. Set them in `dell pretrain`.")
    mapper = system.mapper
    if (
        mapper
        and (fitted := weights.manifest.mappers.get(mapper.name))
        and mapper == component("mapper", mapper.name, options["mapper"])
    ):
        mapper = component("mapper", mapper.name, fitted.options | options["mapper"])
    return system.model_copy(update={"encoder": encoder, "mapper": mapper})


def assemble(system: System, states: dict[str, Tensors], seed: int, device: str) -> Agent:
    """An agent that has learned nothing yet."""
    encoder: Encoder | None = None
    mapper: Mapper | None = None
    with compute.seeded(derive(seed, "agent")):
        if system.encoder:
            encoder = system.encoder.build()
            assert encoder is not None
            freeze(encoder, states["encoder"], device)
            if system.mapper:
                mapper = system.mapper.build(encoder.embedding_size)
                assert mapper is not None
                freeze(mapper, states["mapper"], "cpu")
        parts = Parts(
            encoder=encoder,
            mapper=mapper,
            selector=system.selector.build if system.selector else None,
            learner=system.learner.build(encoder, device) if system.learner else None,
            seed=seed,
            device=device,
        )
        return system.agent.build(parts)


def check_overlap(exposure: Exposure, games: list[str], allowed: bool) -> list[str]:
    """The games that pretraining saw. Unless they are allowed, there must be none."""
    seen = set(map(spelling_key, exposure.games))
    overlap = [game for game in games if spelling_key(game) in seen]
    if overlap and not allowed:
        raise DellError(
            f"Pretraining saw {', '.join(overlap)}, so scores there would not count as unseen. "
            "Choose other games or weights, or pass --allow-overlap."
        )
    return overlap
