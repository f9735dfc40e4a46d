"""DeLL(50, 100) at a small budget; then its agent at 5, 50 and 1,000 tasks, and under a changing game."""

import copy
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from common import RESULTS, WORK, peak_mb, save
from matplotlib.figure import Figure

from dellcli import load_agent
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.metrics import revisits, with_owners
from dellcli.benchmark.records import Report
from dellcli.benchmark.reports import read_report
from dellcli.benchmark.session import inference_ms
from dellcli.envs.play import OPENING_STEPS, watch
from dellcli.envs.screen import to_frames
from dellcli.runtime import compute
from dellcli.storage import workfolder
from dellcli.storage.files import Json

RUN = WORK / "scale" / "run"
FLAGS = "--alpha 50 --beta 100 --switch auto --seed 1 --learn-steps 1024 --episodes 1 --set learner.envs=2 --threads 1"
STRETCH = 100  # frames of each game before the next takes its place


def run() -> Json:
    """The process's peak memory after each session. Linux only."""
    peaks = {}
    command = [sys.executable, "-m", "dellcli", "bench", *FLAGS.split(), "--out", RUN]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        for line in process.stderr:
            sys.stderr.write(line)
            if session := re.match(r"Session (\d+)", line):
                peaks[session[1]] = peak_mb(Path(f"/proc/{process.pid}/status").read_text())
    if process.returncode:
        raise SystemExit("The run failed.")
    return peaks


def by_session(report: Report, peaks: Json) -> list[Json]:
    rows, named = [], [game == taken for game, taken in revisits(report, report.config.switch, report.protocol_version)]
    for number, session in enumerate(report.sessions, 1):
        games = len({each.game for each in report.sessions[:number]})
        right = named[: number - games]  # every session but a game's first is a revisit
        rows.append(
            {"session": number, "games": games, "MI": session.inference_ms}
            | {"MS": session.sizes.model_mb, "BS": session.sizes.buffer_kb, "peak_mb": peaks.get(str(number))}
            | {"accuracy": float(np.mean(right)) if right else None}
        )
    return rows


def with_tasks(count: int) -> SavedAgent:
    """The run's first tasks, or its tasks over and over with their embeddings' axes shuffled."""
    saved = SavedAgent.load(RUN)
    tensors, generator = saved.agent.tensors(), torch.Generator().manual_seed(0)
    real = tensors["buffer"]["support"]
    made_up = [
        real[n % len(real)][:, torch.randperm(real.shape[2], generator=generator)] for n in range(len(real), count)
    ]
    policies = {f"policy-{n}": copy.deepcopy(tensors[f"policy-{n % len(real)}"]) for n in range(count)}
    saved.agent.restore(policies | {"buffer": {"support": torch.stack([*real[:count], *made_up])}})
    saved.keep(saved.agent)
    return saved


def by_size(openings: dict[str, np.ndarray]) -> Json:
    agents = {count: with_tasks(count) for count in (5, 50, 1000)}
    screens = next(iter(openings.values()))
    result = {}
    times = np.median([[inference_ms(saved.agent, screens, 0) for saved in agents.values()] for _ in range(15)], 0)
    for (count, saved), milliseconds in zip(agents.items(), times, strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            saved.save(Path(scratch))
            started = time.perf_counter()
            SavedAgent.load(Path(scratch))
            loading = time.perf_counter() - started
        games = {saved.game_of(task) for task in range(count)} - {None}
        right = sum(saved.game_of(saved.agent.identify(to_frames(openings[game])).task) == game for game in games)
        result[str(count)] = {"MI": milliseconds, "MI_ratio": milliseconds / times[0], "load_seconds": loading}
        result[str(count)] |= {"real_games": len(games), "named_right": right} | saved.sizes().model_dump()
    return result


def changing(openings: dict[str, np.ndarray]) -> Json:
    """Every game follows the one before it with no warning, and in mid-play."""
    agent, delays, wrong = load_agent(RUN), [], 0
    for game, frames in openings.items():
        right = [(agent(frame), agent.game == game)[1] for frame in frames[-STRETCH:]]
        delays.append(right.index(True) + 1 if any(right) else STRETCH)
        wrong += sum(was and not now for was, now in pairwise(right))
    frames = {"median": np.median(delays), "ninth_decile": np.quantile(delays, 0.9), "most": max(delays)}
    return {"changes": len(delays), "frames": frames, "never": delays.count(STRETCH), "false_changes": wrong}


def draw(rows: list[Json]) -> None:
    figure = Figure((11, 5.5), layout="constrained")
    titles = {"accuracy": "Revisits named right so far", "MI": "MI, ms", "MS": "MS, MB", "BS": "BS, KB"}
    panels = [("games", *each) for each in titles.items()] + [
        (x, "peak_mb", "Peak memory, MB") for x in ("games", "session")
    ]
    for axes, (x, y, title) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        values = np.array([row[y] for row in rows], float)
        axes.plot([row[x] for row in rows], values, ".")
        axes.set(title=title, xlabel=x, ylim=(0, 1.1 * np.nanmax(values)))
    figure.savefig(RESULTS / "scale.png", dpi=80)


def main() -> None:
    peaks, report = workfolder.once(RUN.parent, "peaks", run), read_report(RUN)
    rows = by_session(report, peaks)
    openings = {game.name: watch(game.name, OPENING_STEPS, 1, full_screen=True)[0] for game in report.games}
    played = [owners[each.task] == each.game for each, owners in with_owners(report) if each.mode == "evaluate"]
    draw(rows)
    with compute.torch_threads(1):
        content = {
            "flags": FLAGS,
            "metrics": report.metrics.model_dump(exclude={"MAR"}),
            "right_policy": np.mean(played),
            "reasons": Counter(each.reason for each in report.sessions),
        }
        save("scale", content | {"tasks": by_size(openings), "changing": changing(openings), "sessions": rows})


if __name__ == "__main__":
    main()
