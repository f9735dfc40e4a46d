"""What the thresholds for noticing a change of game rest on, in the pretraining games."""

from contextlib import closing
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.tables import markdown, paragraphs
from dellcli.agent import statistics
from dellcli.agent.deployed.layouts import ALIKE, Fixtures, Scenes, layout
from dellcli.agent.deployed.visit import LOOK_EVERY
from dellcli.envs.games import pretraining_games
from dellcli.envs.installed import game_actions, locate
from dellcli.envs.play import random_actor, watch
from dellcli.envs.screen import shown
from dellcli.envs.vector import GameEnv
from dellcli.recognition import Detector
from dellcli.storage.files import Json

USES = ["detector:layouts", "environment:atari"]
STEPS = 1600
STRANGE, WINDOW = Detector.patience, Detector.window
WITH_VARIANTS = ("Crossbow", "Frogger", "Galaxian", "MarioBros", "MrDo", "Pacman", "SpaceWar", "Turmoil")


def deciding(scenes: Scenes, fixtures: Fixtures, window: list[np.ndarray]) -> float:
    """The window is a cut if both thresholds, ALIKE and INTACT, are above this."""
    likeness = sorted(map(scenes.likeness, window))[STRANGE - 1]
    return max(likeness, float(np.median([*map(fixtures.kept, window)])))


def cuts() -> Json:
    """Each game against its own past, and each game's opening against each other game. No mapper is asked."""
    pasts, openings, own = {}, {}, {}
    for game in pretraining_games():
        frames = watch(game, STEPS, 0)[0][::LOOK_EVERY]
        layouts = [layout(frame) for frame in frames[shown(frames)]]
        pasts[game] = (Scenes(), Fixtures())
        openings[game] = layouts[:WINDOW]
        own[game] = []
        for step, old in enumerate(layouts[:-WINDOW]):
            for each in pasts[game]:
                each.add(old)
            if step % 2 == 0:
                own[game].append(deciding(*pasts[game], layouts[step + 1 :][:WINDOW]))
    other = np.array([deciding(*pasts[old], openings[new]) for old, new in permutations(pasts, 2)])
    rows = {
        level: {"pairs_told_apart": float((other < level).mean())}
        | {"games_with_a_false_cut": sum(min(each) < level for each in own.values())}
        for level in (0.5, 0.6, 0.7)
    }
    return {"games": len(own), "steps": STEPS, "by_threshold": rows}


def observed(game: str, stretches: int, seed: int) -> statistics.Observer:
    observer, actor = statistics.Observer(), random_actor(seed, game_actions(game))
    with closing(GameEnv(game, 1)) as env:
        frames, _ = env.reset(seed=seed)
        for step in range(stretches * statistics.STRETCH):
            if step % LOOK_EVERY == 0:
                observer.look(frames[0])
            frames, rewards, *_ = env.step(actor(frames, np.zeros(1, bool)))
            observer.step(float(rewards[0]))
    return observer


def look_alikes() -> Json:
    """How far motion strays from a game's record: in more of the same game, and in its last variant."""
    rows = {}
    for game in WITH_VARIANTS:
        _, environment, found = locate(game)
        usual = observed(game, statistics.FEWEST, 0).record()
        assert usual is not None
        for name in (game, environment.variants(found)[-1].name):
            observer = observed(name, statistics.JUDGED, 1)
            rows[name] = {"strays": observer.departure(usual), "pays_less": observer.pays_less(usual)}
    return {"margin": statistics.MARGIN, "games": rows}


def measure(folder: Path) -> Json:
    return {"shipped_threshold": ALIKE, "cuts": cuts(), "look_alikes": look_alikes()}


def table(result: Json) -> str:
    found, alike = result["cuts"], result["look_alikes"]
    rows = []
    for level, row in found["by_threshold"].items():
        name = f"{level}, as shipped" if float(level) == result["shipped_threshold"] else level
        rows.append([name, f"{row['pairs_told_apart']:.1%}", row["games_with_a_false_cut"]])
    has_strayed = {name: row["strays"] > alike["margin"] for name, row in alike["games"].items()}
    same = [has_strayed.pop(game) for game in WITH_VARIANTS]
    header = ["Threshold", f"Pairs of the {found['games']} games told apart"]
    return paragraphs(
        markdown([*header, f"Games with a false alarm in {found['steps']:,} steps"], rows),
        f"The check for variants was tried in {len(same)} of those games. It took more play of the same game for a "
        f"variant in {sum(same)} of them, and noticed a real variant by its motion in {sum(has_strayed.values())}.",
    )
