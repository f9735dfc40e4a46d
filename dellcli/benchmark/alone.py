"""Learning one game with an agent that knows no other."""

from pathlib import Path
from statistics import fmean

from dellcli import compute
from dellcli.agent.choice import Setup
from dellcli.agent.saved import Label, SavedAgent
from dellcli.agent.teaching import OPENING_STEPS, Course, teach
from dellcli.atari.play import play, watch
from dellcli.files import Json
from dellcli.progress import progress_bar
from dellcli.seeds import derive


def learn_alone(game: str, setup: Setup, seed: int, keep: Path | None = None) -> Json:
    """The lesson's log with the scores after it. The agent is saved in `keep`."""
    saved = SavedAgent.create(setup.blueprint, seed, setup.device, setup.threads)
    seed = derive(seed, "alone", game)
    opening = watch(game, OPENING_STEPS, derive(seed, "opening"))[0]
    course = Course(game=game, budget=setup.learn_steps, seed=seed, threads=setup.threads, opening=opening)
    with compute.torch_threads(setup.torch_threads), progress_bar(f"Learning {game}", course.budget) as advance:
        learned, lesson = teach(saved.agent, course, advance)
        with compute.seeded(seed):
            actor = saved.agent.actor(learned.task, derive(seed, "actor"))
            scores = play(game, actor, setup.episodes, derive(seed, "score"), setup.threads)
    if keep:
        saved.label(learned, Label(game=game, score=fmean(scores), episodes=len(scores), learn_steps=course.budget))
        saved.save(keep)
    return lesson | {"scores": scores}
