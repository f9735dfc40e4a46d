"""`ppo-e2e` beside Stable-Baselines3 at equal steps, on two games that both begin to learn early."""

import argparse
from functools import partial

from common import WORK, save
from versus_sb3 import EPISODES, ours, theirs

from dellcli.storage import workfolder

GAMES = ("KungFuMaster", "Assault")
LEARNERS = {"sb3": theirs, "e2e": partial(ours, method="e2e")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=32_768)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    folder = WORK / f"end-to-end-{given.steps}-{given.seed}"
    rows = {
        game: {
            name: workfolder.once(folder, f"{game}-{name}", partial(learn, game, given.steps, given.seed))
            for name, learn in LEARNERS.items()
        }
        for game in GAMES
    }
    save("end-to-end", {"episodes": EPISODES, "seed": given.seed, "games": rows})


if __name__ == "__main__":
    main()
