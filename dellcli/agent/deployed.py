"""Opening an agent for a loop of one's own."""

from pathlib import Path

from dellcli.agent.loop import DeployedAgent
from dellcli.agent.repertoire import StoredRepertoire
from dellcli.agent.saved import SavedAgent
from dellcli.runtime import compute


def load_agent(folder: Path | str, *, seed: int = 0, device: str = "cpu") -> DeployedAgent:
    """From an agent's folder, or that of a benchmark run."""
    saved = SavedAgent.load(Path(folder), compute.choose_device(device, heavy=False))
    return DeployedAgent(StoredRepertoire(saved), seed)
