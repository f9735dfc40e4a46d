"""Linear probes of a frozen encoder. The emulator gives the truth, and each is judged on runs that it never saw."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

import numpy as np
import scipy
import torch
from torch.nn import functional as F

from dellcli.dataset.folder import read_forks, write_forks
from dellcli.envs.forks import ForkedPlay, is_on_player, play_forked
from dellcli.envs.installed import cache_name
from dellcli.envs.screen import to_frames
from dellcli.errors import DellError
from dellcli.experiments.records import LinearProbes
from dellcli.interfaces import Encoder
from dellcli.runtime.seeds import derive
from dellcli.storage import files

FOLDS = 4
CELLS = (21, 16)  # of a map that is read out
PENALTIES = np.logspace(-3, 2, 11)  # as shares of a frame's squared length
SOON = 8  # steps
FEWEST = 10  # forks that show the player, or are near an event, for a game to be judged
SHOTS = 4  # frames of each game, from as many runs, that teach the read-out to name it


def forked_play(game: str) -> ForkedPlay:
    """It is recorded once. A cache that cannot be used costs only time."""
    path = files.cache_folder() / "forks" / f"{cache_name(game)}.npz"
    with suppress(DellError):
        return read_forks(path)
    play = play_forked(game, derive(0, "probes", game))
    with suppress(DellError, OSError):
        write_forks(path, play)
    return play


@torch.no_grad()
def linear_probes(encoder: Encoder | None, games: Sequence[str]) -> dict[str, LinearProbes]:
    """Each game's scores. Without an encoder the probes get nothing to read, which shows what chance scores."""
    found = {}
    embeddings = []
    for game in games:
        play = forked_play(game)
        features = _features(encoder, play) if encoder else np.zeros((*play.steered.shape[:2], 1))
        embeddings.append(_embeddings(encoder, play) if encoder else np.zeros((2 * SHOTS, 1)))
        found[game] = LinearProbes(
            player=_player(features, play),
            sprites=_sprites(features, play),
            reward=_event(features, play, play.rewarded),
            death=_event(features, play, play.died),
        )
    for game, share in zip(games, _named_right(np.stack(embeddings)), strict=True):
        found[game].game = float(share) if len(games) > 1 else None
    return found


def _features(encoder: Encoder, play: ForkedPlay) -> np.ndarray:
    """(forks, runs, features), as a lesson would get them. An encoder without state is spared the frames between."""
    hooks = ("stream", "calibrate", "calibrated_stream")
    stateless = all(getattr(type(encoder), hook) is getattr(Encoder, hook) for hook in hooks)
    steps = play.forked if stateless else np.arange(len(play.screens))
    screens = play.screens[steps]
    frames = torch.from_numpy(screens if encoder.full_screen else np.stack([*map(to_frames, screens)]))
    stream = encoder.calibrated_stream(encoder.calibrate(frames, torch.from_numpy(play.actions[steps]).long(), {}))
    features = []
    for step, shown in zip(steps, frames, strict=True):
        given = stream(shown.to(encoder.device), torch.from_numpy(play.reset[step]).to(encoder.device))
        if step in play.forked:
            features.append(given.flatten(1).cpu().numpy().copy())
    return np.stack(features)


def _embeddings(encoder: Encoder, play: ForkedPlay) -> np.ndarray:
    """(runs, E): one frame of each run, from its start to its end."""
    runs = np.arange(play.screens.shape[1])
    steps = np.random.default_rng(0).permutation(np.linspace(0, len(play.screens) - 1, len(runs)).astype(int))
    return encoder.embed(torch.from_numpy(to_frames(play.screens[steps, runs])).to(encoder.device)).cpu().numpy()


def ridge(inputs: np.ndarray, targets: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Each query's departure from the targets' mean. The penalty is the one with the least leave-one-out error."""
    deviation = inputs.std(0)
    scale = deviation + deviation.mean() + 1e-9  # what hardly varies is not blown up into noise
    inputs, queries = ((each - inputs.mean(0)) / scale for each in (inputs.astype(float), queries))
    gram = inputs @ inputs.T
    sizes, axes = np.linalg.eigh(gram)
    rotated = axes.T @ (targets - targets.mean(0))

    def left_out_error(penalty: float) -> float:
        kept = penalty / (sizes + penalty)
        return np.square(axes @ (kept[:, None] * rotated) / (axes**2 @ kept - 1 / len(gram))[:, None]).mean()

    penalty = min(PENALTIES * (gram.diagonal().mean() + 1e-9), key=left_out_error)
    return queries @ inputs.T @ axes @ (rotated / (sizes + penalty)[:, None])


def _read_out(features: np.ndarray, targets: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(forks, runs, ...) arrays -> for each usable fork, the other runs' mean and the departure that they predict."""
    folds = np.nonzero(usable)[1] % FOLDS
    features = features[usable]
    targets = targets[usable]
    means = np.zeros(targets.shape)
    departures = np.zeros(targets.shape)
    for fold in np.unique(folds):
        if (taught := folds != fold).sum() > 1:
            means[~taught] = targets[taught].mean(0)
            departures[~taught] = ridge(features[taught], targets[taught], features[~taught])
    return means, departures


def _cells(masks: np.ndarray) -> np.ndarray:
    """bool (forks, runs, H, W) -> (forks, runs, cells). The root lets small things count."""
    return F.adaptive_avg_pool2d(torch.from_numpy(masks).float(), CELLS).sqrt().flatten(2).numpy()


def _player(features: np.ndarray, play: ForkedPlay) -> float | None:
    """The share of forks in which the read-out's peak is on the pixels that the stick steers."""
    usable = play.steered.max((2, 3))
    if usable.sum() < FEWEST:
        return None
    peaks = np.add(*_read_out(features, _cells(play.steered), usable)).argmax(1)
    places = (np.column_stack(np.unravel_index(peaks, CELLS)) + 0.5) / CELLS * play.screens.shape[2:]
    return fmean(map(is_on_player, play.steered[usable], places))


def _sprites(features: np.ndarray, play: ForkedPlay) -> float | None:
    """The share of variance that it explains, in a map of the pixels that differ from their usual level."""
    screens = play.screens[play.forked]
    usual = torch.from_numpy(screens).flatten(0, 1).median(0).values.numpy()
    maps = _cells(screens != usual)
    means, departures = _read_out(features, maps, np.ones(maps.shape[:2], bool))
    unexplained = maps.reshape(means.shape) - means
    total = np.square(unexplained).sum()
    return float(1 - np.square(unexplained - departures).sum() / total) if total else None


def _event(features: np.ndarray, play: ForkedPlay, events: np.ndarray) -> float | None:
    """Twice the area under the ROC curve, less one, for whether an event comes soon. Chance gives 0."""
    near = np.stack([events[step + 1 : step + 1 + SOON].any(0) for step in play.forked])
    usable = np.broadcast_to((play.forked + SOON < len(events))[:, None], near.shape)
    truth = near[usable]
    if min(truth.sum(), (~truth).sum()) < FEWEST:
        return None
    read = _read_out(features, near[..., None].astype(float), usable)[1][:, 0]
    wins = scipy.stats.mannwhitneyu(read[truth], read[~truth], method="asymptotic").statistic
    return float(2 * wins / (truth.sum() * (~truth).sum()) - 1)


def _named_right(embeddings: np.ndarray) -> np.ndarray:
    """(games, runs, E) -> each game's share of frames that are named right."""
    games, _, size = embeddings.shape
    taught, shown = (each.reshape(-1, size) for each in np.split(embeddings, [SHOTS], 1))
    named = ridge(taught, np.eye(games).repeat(SHOTS, 0), shown).argmax(1).reshape(games, -1)
    return (named == np.arange(games)[:, None]).mean(1)
