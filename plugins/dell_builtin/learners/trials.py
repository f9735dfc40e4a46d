"""Short trials of stored policies on a new game."""

import torch

from dell_builtin.learners.head import Head
from dell_builtin.learners.player import Player
from dell_builtin.learners.ppo import sample
from dellcli.interfaces import Stream

SHARE = 0.08  # of the budget
TURN = 48  # decisions for which an environment stays with one candidate


@torch.no_grad()
def best_in_trials(head: Head, observe: Stream, player: Player) -> int | None:
    """Which of the head's known policies earns most, or None if random play does.

    All play at once and take turns in each environment, so that none meets an easier part of the game.
    """
    candidates = torch.cat([torch.zeros_like(head.known[:1]), head.known])
    gains, plays = torch.zeros(2, len(candidates))
    envs = torch.arange(len(player.frames))
    for step in range(max(int(SHARE * player.decisions_left), 1)):
        playing = (envs + step // TURN) % len(candidates)
        inputs = observe(player.frames, player.reset | (step == 0))
        logits = (candidates[playing] @ inputs[:, :, None])[:, :, 0] @ head.parts.T + head.mask
        gains.index_add_(0, playing, player.step(sample(logits))[0])
        plays.index_add_(0, playing, torch.ones(len(envs)))
    best = int((gains / plays.clamp(min=1)).argmax())
    return best - 1 if best else None
