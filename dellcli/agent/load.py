"""Opening an agent for a loop of one's own. torch is imported only for an agent that needs it."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from dellcli.agent.deployed.loop import DeployedAgent
from dellcli.agent.export.reading import ExportedRepertoire, is_export
from dellcli.envs.geometry import checked_corners
from dellcli.errors import DellError
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import configure_component
from dellcli.storage import manifest

if TYPE_CHECKING:
    from dellcli.agent.deployed.learning import LearningAgent


@overload
def load_agent(
    folder: Path | str,
    *,
    seed: int = 0,
    device: str = "cpu",
    detector: str | None = None,
    corners: Any = None,
    learn: Literal[False] = False,
) -> DeployedAgent: ...


@overload
def load_agent(
    folder: Path | str,
    *,
    seed: int = 0,
    device: str = "cpu",
    detector: str | None = None,
    corners: Any = None,
    learn: Literal[True],
    learn_steps: int | None = None,
    practise: bool = True,
    realtime: bool = False,
) -> "LearningAgent": ...


def load_agent(
    folder: Path | str,
    *,
    seed: int = 0,
    device: str = "cpu",
    detector: str | None = None,
    corners: Any = None,
    learn: bool = False,
    learn_steps: int | None = None,
    practise: bool = True,
    realtime: bool = False,
) -> Any:
    """Return an agent for your own loop, from the folder of an agent, a run or an export.

    With `learn`, it gives each new game a lesson of `learn_steps`, and with `practise` it also goes on learning the
    games that it knows. `realtime` lets those lessons work in the background, beside a console that does not wait.
    `detector` names another change detector, and `corners` says where the game lies in the picture.
    """
    given = None if corners is None else checked_corners(corners)
    chosen = configure_component("detector", detector, {}) if detector else None
    folder = manifest.agent_folder(Path(folder))
    if learn_steps is not None and not learn:
        raise DellError("`learn_steps` is for an agent that learns. Add `learn=True`.")
    if is_export(folder):
        if learn:
            raise DellError(f"{folder} is an export, which only plays. Load the agent that it was made from.")
        return DeployedAgent(ExportedRepertoire(folder), seed, detector=chosen, corners=given)
    manifest.read_as_written(folder, "agent")  # a mistyped folder is not for torch's absence to explain
    if not importlib.util.find_spec("torch"):
        raise DellError(f"The agent in {folder} needs torch. `dell agent export` makes one that plays without it.")

    from dellcli.agent.deployed.learning import LearningAgent
    from dellcli.agent.deployed.stored import StoredRepertoire
    from dellcli.agent.saved import SavedAgent
    from dellcli.runtime import compute, cores

    saved = SavedAgent.load(folder, compute.choose_device(device, heavy=False))
    if not learn:
        return DeployedAgent(StoredRepertoire(saved), seed, detector=chosen, corners=given)
    if saved.manifest.log:
        raise DellError(f"{folder} belongs to an unfinished benchmark run. Finish that first.")
    budget = catalogue().preset("default").learn_steps if learn_steps is None else learn_steps
    threads = cores.choose_threads(None)
    return LearningAgent(
        saved,
        folder,
        learn_steps=budget,
        seed=seed,
        threads=threads,
        practise=practise,
        detector=chosen,
        corners=given,
        realtime=realtime,
    )
