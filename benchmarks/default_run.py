"""The README's benchmark command on all the cores, beside the bare emulator's time for the steps that it plays.

Give the folder of another checkout of DeLL to time the same command there too. Linux only.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

from common import RESULTS, WORK, peak_mb, save
from speed import bare

import dellcli
from dellcli.benchmark.reports import read_report
from dellcli.runtime import cores
from dellcli.storage.files import Json

FLAGS = "--alpha 5 --beta 10 --seed 1"

# It counts each game's steps, and as it ends prints them with the memory and processor time of it and its workers.
COUNTED = """
import atexit, collections, inspect, json, pathlib, psutil
from dellcli.envs import play
from dellcli.envs.budget import StepBudget
from dellcli.envs.vector import GameEnv

steps, init, send, plain_play = collections.Counter(), GameEnv.__init__, GameEnv.send, play.play

def named(self, game, *arguments, **options):
    self.counted = game if isinstance(game, str) else game.game.name
    init(self, game, *arguments, **options)

def counted(self, actions):
    steps[self.counted] += 0 if isinstance(self, StepBudget) else self.num_envs
    send(self, actions)

# A lesson's rounds may be played in workers, so its steps are taken from its own count.
def closed(self, **options):
    steps[self.counted] += self.steps
    GameEnv.close_extras(self, **options)

StepBudget.close_extras = closed

# Whole episodes may be played in workers, so their steps are taken from `advance` in place of `send`.
def counted_play(game, *arguments, **options):
    call = inspect.signature(plain_play).bind(game, *arguments, **options)
    before, theirs = steps[game], call.arguments.get("advance")

    def advance(played):
        steps[game] = before + played
        if theirs:
            theirs(played)

    call.arguments["advance"] = advance
    return plain_play(*call.args, **call.kwargs)

@atexit.register
def show():
    processes = [psutil.Process(), *psutil.Process().children()]
    statuses = [pathlib.Path(f"/proc/{each.pid}/status").read_text() for each in processes]
    print(json.dumps([steps, statuses, sum(sum(each.cpu_times()[:2]) for each in processes)]))

GameEnv.__init__, GameEnv.send, play.play = named, counted, counted_play
from dellcli.cli.main import main
main()
"""


def timed_run(checkout: Path, folder: Path) -> Json:
    """A tiny run goes first, so that compiling the kernels is not timed."""
    command = [sys.executable, "-P", "-c", COUNTED, "bench", "--out", str(folder)]
    env = os.environ | {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'plugins'}"}
    for flags in ("--alpha 1 --beta 1 --preset smoke", FLAGS):
        shutil.rmtree(folder, ignore_errors=True)  # a resumed run would be timed short
        started = time.perf_counter()
        result = subprocess.run(command + flags.split(), env=env, stdout=subprocess.PIPE, text=True, check=True)
    seconds = time.perf_counter() - started
    steps, statuses, processor = json.loads(result.stdout.splitlines()[-1])
    lessons = [session for session in read_report(folder).sessions if session.mode == "learn"]
    return {
        "seconds": seconds,
        "processor_seconds": processor,
        "peak_mb": sum(map(peak_mb, statuses)),
        "steps": steps,
        "scores": {lesson.game: lesson.score_after_learning for lesson in lessons},
    }


def bare_rates(games: list[str]) -> dict[str, float]:
    return {game: bare(cores.choose_threads(None), True, game)["steps_per_second"] for game in games}


def main() -> None:
    folder = WORK / "default"
    plan = dellcli.plan_bench(alpha=5, beta=10)
    estimate = 60 * plan.estimated_minutes
    rates = [bare_rates(plan.schedule.names)]
    runs = {"ours": timed_run(RESULTS.parents[1], folder)}
    rates.append(bare_rates(plan.schedule.names))
    if sys.argv[1:]:
        runs["other"] = timed_run(Path(sys.argv[1]).resolve(), WORK / "other")
    for run in runs.values():
        played = run["steps"].items()
        run["emulator_seconds"] = sum(steps / fmean(each[game] for each in rates) for game, steps in played)
        run["over_emulator"] = run["seconds"] / run["emulator_seconds"]

    report = read_report(folder)
    sessions = {
        mode: sum(each.seconds for each in report.sessions if each.mode == mode) for mode in ("learn", "evaluate")
    }
    parts = {
        "learning": report.metrics.learn_seconds,
        "the rest of the lessons' sessions": sessions["learn"] - report.metrics.learn_seconds,
        "the other sessions": sessions["evaluate"],
        "the start, the closing pass and the page": runs["ours"]["seconds"] - sum(sessions.values()),
    }
    save("default-run", {"flags": FLAGS, "estimated_seconds": estimate, "parts": parts} | runs)


if __name__ == "__main__":
    main()
