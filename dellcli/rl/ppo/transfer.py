"""Short trials of stored policies on a new game."""

import torch
from torch import Tensor

from dellcli.interfaces import Stream
from dellcli.rl.actions import sample
from dellcli.rl.ppo.heads import LinearHead
from dellcli.rl.rollout import Rollout

SHARE = 0.08  # of the budget
TURN = 48  # decisions for which an environment stays with one candidate


@torch.no_grad()
def trial_leads(head: LinearHead, observe: Stream, rollout: Rollout) -> Tensor:
    """By how many standard errors each of the head's known policies earns more than random play.

    All play at once and take turns in each environment, so that none meets an easier part of the game.
    """
    candidates = torch.cat([torch.zeros_like(head.known[:1]), head.known])
    envs, rewards, players = torch.arange(len(rollout.frames)), [], []
    for step in range(max(int(SHARE * rollout.decisions_left), 1)):
        playing = (envs + step // TURN) % len(candidates)
        inputs = observe(rollout.frames, rollout.reset | (step == 0))
        logits = (candidates[playing] @ inputs[:, :, None])[:, :, 0] @ head.factors.T + head.mask
        rewards.append(rollout.step(sample(logits))[0])
        players.append(playing)
    return _leads(torch.cat(rewards), torch.cat(players), len(candidates))


def _leads(rewards: Tensor, players: Tensor, count: int) -> Tensor:
    """Player 0 is random play. All are measured by the best one's error, as they played about equally long."""
    plays = players.bincount(minlength=count)
    rates = players.bincount(rewards, count) / plays.clamp(min=1)
    error = rewards.std(correction=0) * (1 / plays[rates.argmax()] + 1 / plays[0]).sqrt()
    return (rates[1:] - rates[0]) / (error + 1e-9)
