"""Choosing an agent, its weights and its budget. Everything is checked here, before any slow work."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dellcli.agent.weights import Exposure, Weights, same_options, shipped_weights, state_hash
from dellcli.config import AgentConfig, AgentFlags, ComponentConfig
from dellcli.dataset.record import default_games
from dellcli.envs.capture import Capture, draw_capture
from dellcli.envs.environment import frame_limit
from dellcli.envs.games import known_game
from dellcli.envs.installed import check_delay, environments_of
from dellcli.errors import DellError
from dellcli.interfaces import Encoder, Tensors, UsesEnvs
from dellcli.registry.catalogue import SHARED, catalogue
from dellcli.registry.components import (
    DEFAULT_METHOD,
    class_of,
    configure_component,
    options_by_kind,
    options_of,
    resolve_method,
)
from dellcli.registry.file import Preset
from dellcli.registry.fingerprint import behaviour, fingerprints
from dellcli.runtime import compute, cores
from dellcli.runtime.shell import command_line
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

# The share of the default dataset on which a mapper without weights is fitted at the start of a run.
SPOT_GAMES, SPOT_FRAMES = 24, 1200
MIN_STEPS_PER_ENV = 16


@dataclass(frozen=True)
class TrainingConfig:
    """An agent's components, the weights that it starts from, and what it may spend on each lesson."""

    agent: AgentConfig
    weights: Weights | None
    preset: Preset
    learn_steps: int
    episodes: int
    device: str
    threads: int
    fingerprints: dict[str, str]  # taken once, so that an edit during a run is not credited with its results
    protocol: str = "dell"  # whose rules the emulator follows
    environments: tuple[ComponentConfig, ...] = ()  # of the games, once they are known
    capture: Capture | None = None  # through which the agent sees every frame. Clean screens have none
    delay: int = 0  # frames by which every action is late
    episode_steps: int | None = None  # after which an episode is cut, if that is sooner than the protocol says
    identifies: bool = True  # if not, each agent learns one game, and a mapper without weights stays unfitted
    untrained: bool = False  # if so, the encoder fetches no weights

    @property
    def max_frames(self) -> int:
        return frame_limit(self.episode_steps)

    @property
    def torch_threads(self) -> int:
        """Small networks run best on one thread, which leaves the cores to the emulator."""
        return self.threads if is_heavy(self.agent) else 1

    @property
    def mapper_state(self) -> Tensors | None:
        return self.weights.mapper_state(self.agent.mapper) if self.weights and self.agent.mapper else None

    @property
    def fits_mapper(self) -> bool:
        """On the spot, before the first lesson."""
        return self.agent.mapper is not None and self.mapper_state is None and self.identifies

    def for_single_games(self) -> "TrainingConfig":
        """For lessons of one game each. An agent of another design may have its own use for the mapper."""
        return replace(self, identifies=not class_of(self.agent.agent).policy_per_task)

    @property
    def built_in_games(self) -> list[str]:
        """Those that taught the weights which come with the encoder's source."""
        return list(class_of(self.agent.encoder).has_seen) if self.agent.encoder else []

    @property
    def exposure(self) -> Exposure:
        seen = self.weights.manifest.exposure if self.weights else Exposure()
        games = self.built_in_games
        games += default_games(min(SPOT_GAMES, self.preset.dataset_games)) if self.fits_mapper else []
        return seen.plus(games, [game.type for game in map(known_game, games) if game])

    def describe_agent(self) -> Json:
        """The components and their weights, as reports and output folders record them."""
        mapper: Any = None
        if self.mapper_state:
            mapper = state_hash(self.mapper_state)
        elif self.fits_mapper:
            mapper = {"fitted_on_the_spot": {"games": len(self.exposure.games), "steps": self.preset.mapper_steps}}
        encoder = self.weights.encoder_hash() if self.weights else None
        weights = {"encoder": "untrained" if self.untrained else encoder, "mapper": mapper}
        versions = behaviour([*self.agent.components(), *self.environments])
        return self.agent.model_dump() | {"weights": weights, "fingerprints": self.fingerprints, "behaviour": versions}

    def describe(self) -> Json:
        budget: Json = {"learn_steps": self.learn_steps, "episodes": self.episodes}
        budget |= {} if self.protocol == "dell" else {"protocol": self.protocol}
        budget |= {"screen": self.capture.screen} if self.capture else {}
        budget |= {"delay": self.delay} if self.delay else {}
        budget |= {"episode_steps": self.episode_steps} if self.episode_steps else {}
        return self.describe_agent() | budget | {"device": self.device, "threads": self.threads}

    def playing(self, games: list[str]) -> "TrainingConfig":
        """With the games' environments, and their fingerprints."""
        check_delay(games, self.delay)
        environments = tuple(environments_of(games))
        return replace(self, environments=environments, fingerprints=self.fingerprints | fingerprints(environments))

    def continuing(self, started_threads: int | None, asked_threads: int | None) -> "TrainingConfig":
        """For work that was begun on `started_threads`, if it was begun.

        How torch rounds depends on its number of threads, and not on the cores under them. So work in which it has
        several goes on with as many as before, and ends as it would have without the break.
        """
        if started_threads in (None, self.threads) or self.device != "cpu" or not is_heavy(self.agent):
            return self
        if asked_threads:
            raise DellError(
                f"This run began with --threads {started_threads}, and the results of its large networks depend on "
                "that. Give the same number to resume it, which works on any cores, or choose another --out."
            )
        assert started_threads is not None
        log.info("Going on with the %d threads that this run began with.", started_threads)
        return replace(self, threads=started_threads)

    def check_room(self, tasks: int) -> None:
        """Refuse work that could need more tasks than the agent holds, or too few steps to learn from."""
        for part in self.agent.components():
            if (most := getattr(class_of(part), "max_tasks", None)) is not None and tasks > most:
                raise DellError(
                    f"This run could need {tasks} tasks, and the {part.kind} '{part.name}' holds at most {most}. "
                    "Shorten the run: it may need a task for each session, or under --switch first for each game."
                )
        if self.learn_steps < (fewest := MIN_STEPS_PER_ENV * self.envs):
            _, kind, name = self._widest()
            raise DellError(f"--learn-steps must be at least {fewest} for the {kind} '{name}'.")

    @property
    def envs(self) -> int:
        return self._widest()[0]

    def _widest(self) -> tuple[int, str, str]:
        """The most environments that any component asks for, with its kind and name."""
        players = [part for part in self.agent.components() if issubclass(class_of(part), UsesEnvs)]
        return max((class_of(part).envs_for(options_of(part)), part.kind, part.name) for part in players)


def is_heavy(agent: AgentConfig) -> bool:
    return any(getattr(class_of(part), "heavy", False) for part in agent.components())


def trainable(encoder: ComponentConfig) -> bool:
    return class_of(encoder).pretrain is not Encoder.pretrain


def configure_training(flags: AgentFlags) -> TrainingConfig:
    """Choose components and find their weights, or say why they cannot run together."""
    method = flags.method or (SHARED if flags.strategies else DEFAULT_METHOD)
    source = flags.pretrained
    names = flags.model_dump(include={"encoder", "mapper", "selector", "learner", "network", "detector"})
    weights = Weights.load(source) if source else None
    if weights:
        held = weights.manifest.encoder.name
        names["encoder"] = flags.encoder or held
        if flags.encoder not in (None, held) and _weights_name(names["encoder"]) != held:
            raise DellError(f"{source} holds the encoder '{held}', not '{flags.encoder}'.")
        if not (flags.method or flags.mapper) and catalogue().method(method).mapper not in weights.manifest.mappers:
            names["mapper"] = next(iter(weights.manifest.mappers), None)  # the folder brings its own
        if not (flags.encoder or catalogue().method(method).encoder):
            raise DellError(f"The method '{method}' has no encoder, so it has no use for --pretrained.")
    agent = resolve_method(method, names, flags.settings, flags.strategies)
    if agent.encoder and not weights:
        if source := shipped_weights(_weights_name(agent.encoder.name)):
            weights = Weights.load(source)
        elif trainable(agent.encoder):
            name = agent.encoder.name
            raise DellError(f"The encoder '{name}' has no weights. Run `dell pretrain --encoder {name}` first.")
    if weights:
        agent = _adopt_options(agent, weights, options_by_kind(flags.settings))
    if agent.agent.options.get("transfer"):
        if not agent.mapper:
            log.warning("The method '%s' has no mapper and so no stored policies: --transfer changes nothing.", method)
        elif agent.learner and not class_of(agent.learner).reuses_policies:
            raise DellError(f"The learner '{agent.learner.name}' cannot reuse stored policies. Leave out --transfer.")
    config = with_budget(agent, weights, flags)
    if agent.mapper and config.mapper_state is None and class_of(agent.mapper).slow_to_fit:
        command = _fitting_command(agent, source, flags)
        raise DellError(f"The mapper '{agent.mapper.name}' was not fitted to this encoder. Run `{command}`.")
    return config


def _weights_name(encoder: str) -> str:
    return catalogue().component("encoder", encoder).load().weights_of or encoder


def with_budget(agent: AgentConfig, weights: Weights | None, flags: AgentFlags) -> TrainingConfig:
    preset = catalogue().preset(flags.preset)
    return TrainingConfig(
        agent,
        weights,
        preset,
        flags.learn_steps or preset.learn_steps,
        flags.episodes or preset.episodes,
        compute.choose_device(flags.device, heavy=is_heavy(agent)),
        cores.choose_threads(flags.threads),
        fingerprints(agent.components()),
        capture=draw_capture(flags.screen, flags.seed),
        delay=flags.delay,
        episode_steps=flags.episode_steps,
    )


def _fitting_command(agent: AgentConfig, weights: Path | None, flags: AgentFlags) -> str:
    assert agent.encoder and agent.mapper
    source = ["--pretrained", str(weights)] if weights else ["--encoder", agent.encoder.name]
    changed = ("mapper.",) if weights else ("mapper.", "encoder.")
    options = [f"--set={key}={value}" for key, value in (flags.settings or {}).items() if key.startswith(changed)]
    return command_line("dell", "pretrain", *source, "--mapper", agent.mapper.name, *options)


def _adopt_options(agent: AgentConfig, weights: Weights, options: dict[str, Json]) -> AgentConfig:
    """Pretrained components keep the options that they were trained with."""
    assert agent.encoder is not None
    held = weights.manifest.encoder
    encoder = configure_component("encoder", agent.encoder.name, held.options | options["encoder"])
    if not same_options(encoder, held):
        raise DellError("The encoder's options are fixed by its weights. Set them in `dell pretrain`.")
    mapper = agent.mapper
    if (
        mapper
        and (fitted := weights.manifest.mappers.get(mapper.name))
        and mapper == configure_component("mapper", mapper.name, options["mapper"])
    ):
        mapper = configure_component("mapper", mapper.name, fitted.options | options["mapper"])
    return agent.model_copy(update={"encoder": encoder, "mapper": mapper})
