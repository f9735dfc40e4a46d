"""A small game of the tests' own, for agents that learn as they go."""

from pathlib import Path

import numpy as np

RIGHT, LEFT = 3, 4
INFO = {"action_mask": np.isin(np.arange(18), [0, RIGHT, LEFT]), "game": "Catch"}


class Catch:
    """A paddle under a falling ball. `scenery` draws the wall behind them, and `way` turns the stick round."""

    def __init__(self, scenery, way=1, height=96):
        self.rng, self.way = np.random.default_rng(0), way
        blocks = np.random.default_rng(scenery).choice([0, 40 + 25 * scenery], (5 + scenery, 7 + 2 * scenery))
        self.wall = np.zeros((height, 96), np.uint8)
        self.wall[:44] = blocks[np.arange(44) * len(blocks) // 44][:, np.arange(96) * blocks.shape[1] // 96]
        self.paddle, self.ball, self.steps = 4, 4, 0

    def screen(self):
        screen = self.wall.copy()
        screen[46 + 3 * (self.steps % 12) :][:3, 22 + 6 * self.ball :][:, :3] = 250
        screen[86:90, 20 + 6 * self.paddle :][:, :7] = 200
        return screen

    def play(self, agent, steps):
        """The share of the balls that are caught in the second half, and the actions."""
        caught, actions = [], []
        for _ in range(steps):
            actions.append(agent(self.screen()))
            self.paddle = min(max(self.paddle + self.way * ((actions[-1] == RIGHT) - (actions[-1] == LEFT)), 0), 8)
            self.steps += 1
            if landed := self.steps % 12 == 0:
                caught.append(abs(self.ball - self.paddle) <= 1)
                self.ball = self.rng.integers(9)
            agent.observe(float(landed and caught[-1]), self.steps % 120 == 0, False, INFO)
        return np.mean(caught[len(caught) // 2 :]), actions


def turns(agent):
    return [(change.task, change.reason) for change in agent.changes]


def policy(folder, task):
    return next(Path(folder).glob(f"policy-{task}-*")).read_bytes()
