"""Fitting a task mapper, and its "unknown" threshold, to one frozen encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dellcli.agent.weights import freeze
from dellcli.config import ComponentConfig
from dellcli.dataset.folder import Clip, Dataset
from dellcli.envs.play import OPENING_STEPS
from dellcli.envs.screen import spread
from dellcli.interfaces import Mapper, MapperTraining, Tensors
from dellcli.registry.components import build
from dellcli.rl.recognising import QUERY_FRAMES
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import store
from dellcli.storage.files import Json
from dellcli.training.distort import distort
from dellcli.training.embedding import Embed

FRAMES = 96  # of each game, at each quarter turn
OPENINGS = 4
TRIALS = 40


@dataclass(frozen=True)
class Embedded:
    frames: Tensor  # (games, 4, FRAMES, E)
    distorted: Tensor  # (games, FRAMES, E): the upright frames, as screenshots would show them
    openings: Tensor  # (games, OPENINGS, QUERY_FRAMES, E): what sessions would identify the game from

    def only(self, games: Tensor) -> "Embedded":
        return Embedded(self.frames[games], self.distorted[games], self.openings[games])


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


def embed_games(embed: Embed, dataset: Dataset, seed: int) -> Embedded:
    rng, turned, openings = np.random.default_rng(derive(seed, "embed")), [], []
    chance, distorted = np.random.default_rng(derive(seed, "distort")), []
    with progress_bar("Embedding", len(dataset.games)) as advance:
        for game, clips in dataset.clips.items():
            frames = dataset.only([game]).sample(FRAMES, rng)[:, 0]
            turned.append(embed(np.stack([np.rot90(frames, turn, (1, 2)) for turn in range(4)])))
            distorted.append(embed(np.stack([distort(frame, chance) for frame in frames])[None])[0])
            openings.append(embed(_openings(clips)))
            advance(1)
    return Embedded(torch.stack(turned), torch.stack(distorted), torch.stack(openings))


@torch.enable_grad()  # an evaluation may fit one on the spot
def fit_mapper(config: ComponentConfig, embedded: Embedded, steps: int, seed: int) -> tuple[Tensors, Json]:
    """The mapper's weights as they are stored, and figures for the report."""
    unseen = torch.from_numpy(held_out(len(embedded.frames)))
    seen, label = embedded.only(~unseen), f"Fitting {config.name}"
    with compute.seeded(derive(seed, "mapper")), progress_bar(label, 2 * steps) as advance:

        def train(games: Embedded, steps: int) -> tuple[Mapper, Json]:
            mapper: Mapper = build(config, embedded.frames.shape[-1])
            request = MapperTraining(
                embeddings=games.frames,
                held_out=embedded.frames[unseen],
                distorted=games.distorted,
                steps=steps,
                seed=derive(seed, "episodes"),
                progress=advance,
            )
            figures = mapper.pretrain(request)
            freeze(mapper, store.stored_state(mapper), "cpu")
            return mapper, figures

        mapper, figures = train(seen, steps)
        # Training spreads its own games apart, so they would set the threshold far too low for any others.
        if type(mapper).pretrain is not Mapper.pretrain and len(seen.frames) >= 4:
            even = torch.arange(len(seen.frames)) % 2 == 0
            trials = [_trials(train(seen.only(half), -(-steps // 2))[0], seen.only(~half)) for half in (even, ~even)]
            _set_threshold(mapper, *(np.hstack(each) for each in zip(*trials, strict=True)))
        else:  # held-out games are taught too, since a lone training game could never be the new one
            _set_threshold(mapper, *(each[:, ~unseen.numpy()] for each in _trials(mapper, embedded)))
        figures = figures | {"held_out_accuracy": _accuracy(mapper, embedded, unseen)}
        figures |= _error_rates(mapper, embedded, unseen.numpy())
    return store.stored_state(mapper), figures


def _support(embedded: Embedded, games: Tensor, without: int, shots: int) -> Tensor:
    """As in deployment, partly from openings and partly from anywhere in play."""
    others = embedded.openings[games][:, torch.arange(OPENINGS) != without].flatten(1, 2)
    early = others[:, torch.randperm(others.shape[1])[: 2 * shots // 5]]
    return torch.cat([early, embedded.frames[games, 0][:, torch.randperm(FRAMES)[: shots - early.shape[1]]]], dim=1)


@torch.no_grad()
def _accuracy(mapper: Mapper, embedded: Embedded, unseen: Tensor) -> float:
    """Single frames of the held-out games, among as many games as the mapper can hold."""
    games = unseen.int().argsort(descending=True, stable=True)[: mapper.max_tasks]
    right = []
    for opening in range(OPENINGS):
        mapper.adapt(_support(embedded, games, opening, mapper.shots))
        for task, game in enumerate(games[unseen[games]]):
            right.append(mapper.scores(embedded.openings[game, opening]).argmax(1) == task)
    return float(torch.cat(right).float().mean())


@torch.no_grad()
def _trials(mapper: Mapper, embedded: Embedded) -> tuple[np.ndarray, np.ndarray]:
    """Teach the mapper half of the games and show it all. Their familiarity and whether they were taught, by trial."""
    count = len(embedded.frames)
    familiarity, known = np.zeros((TRIALS, count)), np.zeros((TRIALS, count), bool)
    for trial in range(TRIALS):
        taught = torch.randperm(count)[: min(count // 2, mapper.max_tasks or count)]
        mapper.adapt(_support(embedded, taught, trial % OPENINGS, mapper.shots))
        familiarity[trial] = [mapper.judge(openings[trial % OPENINGS])[1] for openings in embedded.openings]
        known[trial, taught.numpy()] = True
    return familiarity, known


def _set_threshold(mapper: Mapper, familiarity: np.ndarray, known: np.ndarray) -> None:
    """It balances the two kinds of error."""
    familiar, strange = familiarity[known], familiarity[~known]
    cuts = np.linspace(familiarity.min(), familiarity.max(), 400)
    worst = np.maximum((familiar < cuts[:, None]).mean(1), (strange >= cuts[:, None]).mean(1))
    best = np.flatnonzero(worst == worst.min())
    mapper.threshold.fill_(float(cuts[best[len(best) // 2]]))
    mapper.margin.fill_(max(float(np.median(familiar) - np.median(strange)) / 8, 1e-6))


def _error_rates(mapper: Mapper, embedded: Embedded, unseen: np.ndarray) -> Json:
    (familiarity, known), threshold = _trials(mapper, embedded), float(mapper.threshold)
    return {
        "threshold": threshold,
        "false_unknown": float((familiarity[known & unseen] < threshold).mean()),
        "missed_new": float((familiarity[~known & unseen] >= threshold).mean()),
    }
