"""What further steps buy in eight games: as four lessons, as one long lesson, and as ordinary play.

Arguments: `long` and `play`, to measure those too. Finished work is kept, and the result has all of it.
"""

import math
import multiprocessing
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path
from statistics import fmean, geometric_mean

import gymnasium
from common import RESULTS, WORK, mean_and_error, save
from matplotlib.figure import Figure

from dellcli import load_agent
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.references import default_references
from dellcli.config import AgentFlags
from dellcli.envs.play import play
from dellcli.runtime import compute, cores
from dellcli.storage import store, workfolder
from dellcli.storage.files import Json
from dellcli.training.agent_learn import learn_game

GAMES = ["Alien", "BankHeist", "Breakout", "Frostbite", "Gopher", "Qbert", "Seaquest", "SpaceInvaders"]
PLAYED = ["Breakout", "Gopher", "Seaquest", "SpaceInvaders"]
STEPS, LESSONS, EPISODES, SEED = 100_000, 4, 16, 1
BETWEEN_SAVES = 10_000
FOLDER = WORK / "experience"


def fresh_copy(source: Path | None, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return shutil.copytree(source, folder) if source else folder


def teach(game: str, name: str, steps: int, earlier: Path | None = None) -> Json:
    def work() -> Json:
        folder = fresh_copy(earlier, FOLDER / name)
        lesson = learn_game(folder, game, AgentFlags(learn_steps=steps, episodes=EPISODES, seed=SEED, threads=1))
        saved = SavedAgent.load(folder)
        return mean_and_error(lesson["scores"]) | {
            "steps": saved.manifest.experience_of(lesson["task"]).steps,
            "outcome": lesson["outcome"],
            "probe_steps": lesson["probe_steps"],
            "policy_mb": store.size_in_bytes(saved.groups[f"policy-{lesson['task']}"]) / 1e6,
        }

    return workfolder.once(FOLDER, name, work)


def lesson(game: str, number: int) -> Json:
    return teach(game, f"{game}-{number}", STEPS, FOLDER / f"{game}-{number - 1}" if number > 1 else None)


def lessons(game: str) -> list[Json]:
    return [lesson(game, number + 1) for number in range(LESSONS)]


def long(game: str) -> list[Json]:
    return [teach(game, f"{game}-long", LESSONS * STEPS)]


def ordinary_play(game: str) -> list[Json]:
    """After the first lesson. Each policy that takes the stored one's place is scored on fresh episodes."""
    policies = [lesson(game, 1)]
    folder = fresh_copy(FOLDER / f"{game}-1", FOLDER / f"{game}-play")
    latest = SavedAgent.load(folder).policy_hash(0)
    agent = load_agent(folder, seed=SEED, learn=True)
    env = agent.wrap(gymnasium.make(f"ale_py:ALE/{game}-v5"))
    observation, _ = env.reset(seed=SEED)
    for step in range(STEPS + 1, LESSONS * STEPS + 1):
        observation, reward, terminated, truncated, info = env.step(agent(observation))
        agent.observe(reward, terminated, truncated, info)
        if terminated or truncated:
            observation, _ = env.reset()
        if step % BETWEEN_SAVES == 0:
            agent.save()
            saved = SavedAgent.load(folder)
            if saved.policy_hash(0) != latest:
                latest = saved.policy_hash(0)
                scores = play(game, saved.agent.actor(0, step), EPISODES, step, full_screen=True)
                policies.append(mean_and_error(scores) | {"steps": step})
    return [*policies, policies[-1] | {"steps": LESSONS * STEPS, "tasks": len(saved.manifest.tasks)}]


PARTS: dict[str, tuple[Callable[[str], list[Json]], list[str], str]] = {
    "lessons": (lessons, GAMES, "Four lessons"),
    "long": (long, GAMES, "One long lesson"),
    "play": (ordinary_play, PLAYED, "One lesson, then ordinary play"),
}


def measure(part: str, game: str) -> list[Json]:
    with compute.torch_threads(1):
        return workfolder.once(FOLDER, f"{part}-{game}", lambda: {"scores": PARTS[part][0](game)})["scores"]


def pooled(points: list[Json]) -> list[Json]:
    """A policy that was kept has been scored again. Its scores are pooled, or their noise would pass for a gain."""
    policies = list(accumulate(point["outcome"] != "kept" for point in points))
    result = []
    for policy, point in zip(policies, points, strict=True):
        same = [other for number, other in zip(policies, points, strict=True) if number == policy]
        error = math.hypot(*(each["error"] for each in same)) / len(same)
        result.append(point | {"score": fmean(each["score"] for each in same), "error": error})
    return result


def summarise(parts: Json, chance: dict[str, float]) -> Json:
    """Geometric means over the games, of ratios between leads over random play."""

    def ratio(part: str, other: str, point: int) -> float:
        last = {game: scores[-1]["score"] - chance[game] for game, scores in parts[part].items()}
        return geometric_mean(lead / (parts[other][game][point]["score"] - chance[game]) for game, lead in last.items())

    summary = {f"{part}_over_first": ratio(part, "lessons", 0) for part in parts}
    if "long" in parts:
        summary["lessons_over_long"] = ratio("lessons", "long", -1)
    return summary


def draw(parts: Json, chance: dict[str, float]) -> None:
    figure = Figure((11, 5.5), layout="constrained")
    lines = {}
    for axes, game in zip(figure.subplots(2, 4, sharex=True).flat, GAMES, strict=True):
        lines["Random play"] = axes.axhline(chance[game], color="grey", linestyle=":")
        for number, (part, (_, _, label)) in enumerate(PARTS.items()):
            if points := parts.get(part, {}).get(game):
                steps, scores, errors = ([each[key] for each in points] for key in ("steps", "score", "error"))
                style = "steps-post" if part == "play" else "default"
                thousands = [each / 1000 for each in steps]
                lines[label] = axes.errorbar(thousands, scores, errors, marker="o", color=f"C{number}", drawstyle=style)
        axes.set(title=game, xlim=(0, 1.1 * LESSONS * STEPS / 1000), ylim=(0, None))
    figure.supxlabel("Experience, in thousands of steps")
    figure.supylabel("Score, with its standard error")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines), frameon=False)
    figure.savefig(RESULTS / "experience.png", dpi=80)


def main() -> None:
    asked = dict.fromkeys(["lessons", *sys.argv[1:]])
    with ProcessPoolExecutor(cores.choose_threads(None), multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(measure, part, game) for part in asked for game in PARTS[part][1]]:
            job.result()
    parts = {
        part: {game: measure(part, game) for game in games}
        for part, (_, games, _) in PARTS.items()
        if all(workfolder.step_path(FOLDER, f"{part}-{game}").exists() for game in games)
    }
    parts["lessons"] = {game: pooled(points) for game, points in parts["lessons"].items()}
    for game, points in parts.get("play", {}).items():
        first = parts["lessons"][game][0]
        points[0] = first
        if len(points) == 2:  # no challenger won, so the first policy is also the last
            points[1] |= {"score": first["score"], "error": first["error"]}
    chance = {game: each.min_reward for game, each in default_references(GAMES, 1).items()}
    draw(parts, chance)
    save("experience", {"seed": SEED, "episodes": EPISODES, "random": chance} | summarise(parts, chance) | parts)


if __name__ == "__main__":
    main()
