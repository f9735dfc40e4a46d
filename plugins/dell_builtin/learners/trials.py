"""Short trials of stored policies on a new game."""

import torch
from torch import Tensor

from dell_builtin.learners.head import Head
from dell_builtin.learners.player import Player
from dell_builtin.learners.ppo import sample
from dellcli.interfaces import Stream

SHARE = 0.08  # of the budget
TURN = 48  # decisions for which an environment stays with one candidate
LEAD = 2.0  # standard errors by which a winner must beat random play


@torch.no_grad()
def best_in_trials(head: Head, observe: Stream, player: Player) -> int | None:
    """Which of the head's known policies earns most, or None if none clearly beats random play.

    All play at once and take turns in each environment, so that none meets an easier part of the game.
    """
    candidates = torch.cat([torch.zeros_like(head.known[:1]), head.known])
    envs, rewards, players = torch.arange(len(player.frames)), [], []
    for step in range(max(int(SHARE * player.decisions_left), 1)):
        playing = (envs + step // TURN) % len(candidates)
        inputs = observe(player.frames, player.reset | (step == 0))
        logits = (candidates[playing] @ inputs[:, :, None])[:, :, 0] @ head.parts.T + head.mask
        rewards.append(player.step(sample(logits))[0])
        players.append(playing)
    return _clear_winner(torch.cat(rewards), torch.cat(players), len(candidates))


def _clear_winner(rewards: Tensor, players: Tensor, count: int) -> int | None:
    """Player 0 is random play. Trials are short, so the highest mean alone would mostly be luck."""
    plays = players.bincount(minlength=count)
    rates = players.bincount(rewards, count) / plays.clamp(min=1)
    best = int(rates.argmax())
    error = rewards.std(correction=0) * (1 / plays[best] + 1 / plays[0]).sqrt()
    return best - 1 if rates[best] - rates[0] > LEAD * error else None
