"""What is stored of a lesson or of practice in a loop. A policy takes the place of another only by its play."""

from statistics import fmean

import numpy as np

from dellcli.agent.deployed.assignment import Assignment
from dellcli.agent.experience import Experience, Verdict
from dellcli.agent.labels import History, Label
from dellcli.agent.saved import SavedAgent
from dellcli.agent.statistics import Earnings

# The steps of play from which a lesson is judged, and from which the random play that it began with is.
JUDGED, JUDGED_CHANCE = 3000, 1000


def keep_lesson(saved: SavedAgent, work: Assignment, frames: np.ndarray, finished: bool) -> int:
    """Store the lesson so far, which the frames show, and return its task. Storing it twice does no harm.

    A policy that falls short of the stored one, or of random play, is a draft: the lesson goes on from it, but it is
    not played. Agents with one network for all have no policy to hold back.
    """
    assert work.lesson is not None
    agent, learned = work.lesson.taught(frames)
    task = learned.task
    to_beat = saved.manifest.history(task).to_beat
    is_judged = agent.policy_per_task and work.earnings.steps >= JUDGED
    is_under_chance = is_judged and work.chance.steps >= JUDGED_CHANCE and work.earnings.is_under(work.chance)
    is_held_back = bool(to_beat and (is_under_chance or not is_judged or work.earnings.is_under(to_beat)))
    if is_held_back:
        saved.keep_draft(agent, task)
    elif is_under_chance:
        to_beat = work.chance.model_copy()
        saved.keep_draft(agent, task)
        agent.play_at_random(task)
        saved.keep(agent)
        _label(saved, task, work, scores=[])
    else:
        to_beat = work.earnings.model_copy() if is_judged else None
        saved.keep(agent)
        saved.drop_draft(task)
        _label(saved, task, work, list(work.scores))
    saved.manifest.histories[task] = _history(work, to_beat, finished, is_under_chance)
    steps = work.spent + work.steps
    saved.manifest.experience[task] = experience = Experience(steps=steps, tried_at=steps)
    if finished:
        saved.drop_draft(task)
        if work.scores and not (is_held_back or is_under_chance):
            experience.note_score(list(work.scores))
    return task


def keep_practice(saved: SavedAgent, work: Assignment, frames: np.ndarray) -> None:
    """The challenger becomes the task's draft."""
    assert work.lesson and work.practice
    agent, _ = work.lesson.taught(frames)
    saved.keep_draft(agent, work.task)
    saved.manifest.experience[work.task] = work.practice.experience.model_copy(deep=True)


def keep_verdict(saved: SavedAgent, work: Assignment, verdict: Verdict) -> None:
    """A contender that has won becomes the stored policy. Nothing is known yet of how the game goes under it."""
    assert work.practice and work.practice.experience.trial
    task, experience, trial = work.task, work.practice.experience, work.practice.experience.trial
    scores = trial.challenger if verdict == "won" else trial.stored
    experience.note_trial(trial, verdict)
    experience.note_score(scores)
    if verdict == "won":
        saved.keep(saved.restore_contender(task))
        label = saved.manifest.tasks[task]
        label.score, label.episodes = fmean(scores), len(scores)
        saved.manifest.histories[task] = History(family=work.family)
    saved.drop_contender(task)
    saved.manifest.experience[task] = experience.model_copy(deep=True)


def note_stored_play(saved: SavedAgent, work: Assignment) -> None:
    """A lesson that goes on begins by its stored policy. That sets the mark, if the policy was stored without one."""
    history = saved.manifest.histories.get(work.task)
    if history and work.spent and history.to_beat is None and work.earnings.steps >= JUDGED:
        history.to_beat = work.earnings.model_copy() if saved.agent.policy_per_task else None


def _label(saved: SavedAgent, task: int, work: Assignment, scores: list[float]) -> None:
    saved.manifest.lessons += task not in saved.manifest.tasks
    saved.manifest.tasks[task] = Label(
        game=saved.game_of(task) or work.name or f"game-{task}",
        score=fmean(scores) if scores else None,
        episodes=len(scores),
        learn_steps=work.spent + work.steps,
        while_learning=True,
    )


def _history(work: Assignment, to_beat: Earnings | None, finished: bool, is_under_chance: bool) -> History:
    """A lesson that ends under random play has taught nothing, so the game is due a whole new one."""
    if not finished:
        return History(
            family=work.family,
            spent=work.spent + work.steps,
            is_prompt=work.stick.is_prompt,
            to_beat=to_beat,
            earnings=work.earnings.model_copy(),
            chance=work.chance.model_copy(),
        )
    if is_under_chance:
        return History(family=work.family, spent=0, to_beat=to_beat)
    return History(family=work.family, conduct=work.observer.record(), to_beat=to_beat)
