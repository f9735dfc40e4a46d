"""Lessons from nothing. They are the same for all methods that share a learner, so each is given only once."""

import dataclasses
import functools
import time
from contextlib import ExitStack, suppress
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import torch
from pydantic import BaseModel

from dellcli.agent.saved import SavedAgent
from dellcli.agent.weights import state_hash
from dellcli.benchmark.records import Baseline
from dellcli.config import AgentConfig
from dellcli.errors import DellError, validate
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import DEFAULT_METHOD, class_of, configure_component
from dellcli.registry.fingerprint import fingerprints
from dellcli.registry.provenance import provenance
from dellcli.registry.sources import dell_sources, own_sources
from dellcli.storage import files
from dellcli.storage.identity import digest
from dellcli.training.config import TrainingConfig
from dellcli.training.lesson import Teacher

DELL = Path(__file__).parents[1]


class TimedBaseline(BaseModel):
    baseline: Baseline
    seconds: float  # that it took, in the run that gave it


def bare(config: AgentConfig) -> AgentConfig:
    """The method's learner and network under the plainest agent. An agent of another design stands for itself."""
    plainest = catalogue().method(DEFAULT_METHOD).agent
    if config.agent.name != plainest and not class_of(config.agent).takes_strategies:
        return config
    options = {"shots": class_of(config.mapper).shots} if config.mapper else {}
    plain = configure_component("agent", plainest, options)
    return config.model_copy(update={"method": DEFAULT_METHOD, "agent": plain, "strategies": []})


def from_nothing(teacher: Teacher, saved: SavedAgent, opening: np.ndarray, seed: int, score_seed: int) -> TimedBaseline:
    """A run waits for another that is giving the same lesson. A cache that cannot be used costs only time."""
    untrained = saved.untrained_copy()
    untrained.manifest.system = agent = bare(saved.manifest.system)
    training = dataclasses.replace(teacher.config, agent=agent, fingerprints=fingerprints(agent.components()))
    teacher = dataclasses.replace(teacher, config=training.playing([teacher.game]), scored={})

    def give() -> TimedBaseline:
        started = time.perf_counter()
        lesson = teacher.give_lesson(untrained, opening, None, seed, score_seed)
        baseline = Baseline(curve=lesson.curve, scores=lesson.scores, checkpoints=lesson.checkpoints)
        return TimedBaseline(baseline=baseline, seconds=time.perf_counter() - started)

    key = _key(teacher, untrained, opening, (seed, score_seed))
    if _is_edited(teacher.config):
        return give()
    path = files.cache_folder() / "baselines" / key / "baseline.json"
    with ExitStack() as lock:
        with suppress(DellError, OSError):
            lock.enter_context(files.locked(path.parent, wait=True))
        try:
            found = validate(TimedBaseline, files.read_document(path, "baseline"), path)
        except DellError:
            pass
        else:
            _show_again(teacher, found.baseline)
            return found
        given = give()
        if not _is_edited(teacher.config):
            with suppress(DellError, OSError):
                files.write_document(path, "baseline", given.model_dump(mode="json"))
        return given


def _key(teacher: Teacher, untrained: SavedAgent, opening: np.ndarray, seeds: tuple[int, int]) -> str:
    """The digest of all that the lesson depends on. Other libraries and other processors may round differently."""
    training = teacher.config
    machine = provenance(device=training.device)
    facts = {
        "training": training.describe() | {"threads": torch.get_num_threads()},  # the emulator's change nothing
        "weights": {group: state_hash(tensors) for group, tensors in untrained.frozen.items()},
        "game": teacher.game,
        "hints": dict(teacher.hints),
        "checkpoints": teacher.checkpoints,
        "opening": opening,
        "seeds": [untrained.manifest.seed, *seeds],
        "harness": set(DELL.rglob("*.py")),
        "python": machine["python"],
        "libraries": _libraries(),
        "hardware": machine["hardware"] | {"cores": None},
    }
    return digest(facts)


@functools.cache
def _libraries() -> list[str]:
    return sorted({f"{each.name} {each.version}" for each in metadata.distributions()})


def _is_edited(training: TrainingConfig) -> bool:
    """Since this process began. The code that runs may then not be the code on disk, which the key describes."""
    paths = set(DELL.rglob("*.py"))
    for part in (*training.agent.components(), *training.environments):
        component = catalogue().component(part.kind, part.name)
        paths |= own_sources(component) | dell_sources(component)
    return max(path.stat().st_mtime for path in paths) > psutil.Process().create_time()


def _show_again(teacher: Teacher, baseline: Baseline) -> None:
    """To those who watch the run."""
    for point in baseline.curve:
        teacher.track({"score_while_learning": point.score}, point.steps)
    teacher.advance(teacher.config.learn_steps)
