"""Fitting a task mapper, and its "unknown" threshold, to one frozen encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dellcli.agent.modular import QUERY_FRAMES
from dellcli.agent.weights import freeze
from dellcli.config import ComponentConfig
from dellcli.dataset.folder import Clip, Dataset
from dellcli.envs.play import OPENING_STEPS, spread
from dellcli.interfaces import Encoder, Mapper, MapperTraining, Tensors
from dellcli.registry.components import build
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import store
from dellcli.storage.files import Json

FRAMES = 96  # of each game, at each quarter turn
OPENINGS = 4
SHOTS = 5
TRIALS = 40


@dataclass(frozen=True)
class Embedded:
    frames: Tensor  # (games, 4, FRAMES, E)
    openings: Tensor  # (games, OPENINGS, QUERY_FRAMES, E): what sessions would identify the game from


def held_out(count: int) -> np.ndarray:
    """Which of `count` games are only measured on: about one in eight, and at least one."""
    return np.arange(count) % 8 == 1


def _openings(clips: list[Clip]) -> np.ndarray:
    """Starts of the longest clips, or later stretches where clips are few."""
    clips = sorted(clips, key=len, reverse=True)[:OPENINGS]
    stretches = []
    for n in range(OPENINGS):
        clip = clips[n % len(clips)]
        start = n // len(clips) * len(clip) // OPENINGS
        shown = spread(clip.frames()[start : start + OPENING_STEPS], QUERY_FRAMES)
        stretches.append(np.resize(shown, (QUERY_FRAMES, *shown.shape[1:])))
    return np.stack(stretches)


@torch.no_grad()
def embed_games(encoder: Encoder, dataset: Dataset, seed: int) -> Embedded:
    def embed(frames: np.ndarray) -> Tensor:
        rows = [encoder.embed(torch.from_numpy(row).to(encoder.device)) for row in frames]
        return torch.stack(rows).cpu()

    rng, turned, openings = np.random.default_rng(derive(seed, "embed")), [], []
    with progress_bar("Embedding", len(dataset.games)) as advance:
        for game, clips in dataset.clips.items():
            frames = dataset.only([game]).sample(FRAMES, rng)[:, 0]
            turned.append(embed(np.stack([np.rot90(frames, turn, (1, 2)) for turn in range(4)])))
            openings.append(embed(_openings(clips)))
            advance(1)
    return Embedded(torch.stack(turned), torch.stack(openings))


@torch.enable_grad()  # an evaluation may fit one on the spot
def fit_mapper(config: ComponentConfig, embedded: Embedded, steps: int, seed: int) -> tuple[Tensors, Json]:
    """The mapper's weights as they are stored, and figures for the report."""
    unseen = torch.from_numpy(held_out(len(embedded.frames)))
    with compute.seeded(derive(seed, "mapper")), progress_bar(f"Fitting {config.name}", steps) as advance:
        mapper: Mapper = build(config, embedded.frames.shape[-1])
        request = MapperTraining(
            embeddings=embedded.frames[~unseen],
            held_out=embedded.frames[unseen],
            steps=steps,
            seed=derive(seed, "episodes"),
            progress=advance,
        )
        figures = mapper.pretrain(request)
        freeze(mapper, store.stored_state(mapper), "cpu")
        figures = figures | {"held_out_accuracy": _accuracy(mapper, embedded, unseen)}
        figures |= _fit_threshold(mapper, embedded)
    return store.stored_state(mapper), figures


def _support(embedded: Embedded, games: Tensor, without: int) -> Tensor:
    """As in deployment, partly from openings and partly from anywhere in play."""
    others = embedded.openings[games][:, torch.arange(OPENINGS) != without].flatten(1, 2)
    early = others[:, torch.randperm(others.shape[1])[:2]]
    return torch.cat([early, embedded.frames[games, 0][:, torch.randperm(FRAMES)[: SHOTS - 2]]], dim=1)


@torch.no_grad()
def _accuracy(mapper: Mapper, embedded: Embedded, unseen: Tensor) -> float:
    """Single frames of the held-out games, among as many games as the mapper can hold."""
    games = unseen.int().argsort(descending=True, stable=True)[: mapper.max_tasks]
    right = []
    for opening in range(OPENINGS):
        mapper.adapt(_support(embedded, games, opening))
        for task, game in enumerate(games[unseen[games]]):
            right.append(mapper.scores(embedded.openings[game, opening]).argmax(1) == task)
    return float(torch.cat(right).float().mean())


@torch.no_grad()
def _fit_threshold(mapper: Mapper, embedded: Embedded) -> Json:
    """Teach the mapper half of the games, show it all, and balance its two kinds of error."""
    count = len(embedded.frames)
    known: list[float] = []
    new: list[float] = []
    for trial in range(TRIALS):
        taught = torch.randperm(count)[: min(count // 2, mapper.max_tasks or count)]
        mapper.adapt(_support(embedded, taught, trial % OPENINGS))
        for game in range(count):
            (known if game in taught else new).append(mapper.judge(embedded.openings[game, trial % OPENINGS])[1])
    familiar, strange = np.array(known), np.array(new)
    cuts = np.linspace(min(known + new), max(known + new), 400)
    false, missed = (familiar < cuts[:, None]).mean(1), (strange >= cuts[:, None]).mean(1)
    worst = np.maximum(false, missed)
    best = np.flatnonzero(worst == worst.min())
    chosen = best[len(best) // 2]
    mapper.threshold.fill_(cuts[chosen])
    mapper.margin.fill_(max(float(np.median(familiar) - np.median(strange)) / 8, 1e-6))
    return {
        "threshold": float(cuts[chosen]),
        "false_unknown": float(false[chosen]),
        "missed_new": float(missed[chosen]),
    }
