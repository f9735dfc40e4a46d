"""Running a sweep on Ray. Inputs and results travel as bytes, so no disk is shared."""

import contextlib
import importlib.util
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

from dellcli.config import BenchFlags, SweepFlags
from dellcli.errors import DellError
from dellcli.experiments.processes import Outcomes, Runner
from dellcli.registry.catalogue import USER_REGISTRY
from dellcli.registry.fingerprint import named_files
from dellcli.storage import files, workfolder
from dellcli.training.config import configure_training

log = logging.getLogger(__name__)

NEEDS_RAY = "--ray needs Ray and its client. Install DeLL with its `ray` extra."
RETRIES = 3  # after a worker's death
HERE = "working folder"
Parcel = dict[str, bytes]


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise DellError(NEEDS_RAY)


def portable(flags: BenchFlags) -> BenchFlags:
    """With relative paths for the files that options name, which lead to them on a worker too."""
    moved = {key: _relative(path) for key, path in _option_files(flags).items() if path.is_absolute()}
    return flags.model_copy(update={"settings": (flags.settings or {}) | moved})


def _relative(path: Path) -> str:
    try:
        return f"./{Path(os.path.relpath(path)).as_posix()}"
    except ValueError:  # on Windows
        raise DellError(f"To be sent to Ray's workers, {path} must be on the drive of the working folder.") from None


def _option_files(flags: BenchFlags) -> dict[str, Path]:
    """By KIND.OPTION, whether the flags or the method set it."""
    agent = configure_training(flags.model_copy(update={"device": "cpu"})).agent
    return {f"{part.kind}.{key}": path for part in agent.components() for key, path in named_files(part).items()}


def on_cluster(runner: Runner, runs: dict[Path, BenchFlags], sweep: SweepFlags) -> Outcomes:
    try:
        import ray

        ray.init(address=sweep.ray, logging_level=logging.ERROR, log_to_driver=False)
    except ImportError:
        raise DellError(NEEDS_RAY) from None
    except (ConnectionError, ValueError) as error:
        raise DellError(f"Cannot reach a Ray cluster at {sweep.ray}: {error}") from None
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        _check_room(nodes, max((flags.threads or 1 for flags in runs.values()), default=0), sweep)
        remote = ray.remote(max_retries=RETRIES, max_calls=1, num_gpus=sweep.gpus)(_work)
        waiting = {}
        sent: dict[frozenset, Any] = {}  # runs that need the same files share one copy of them
        for folder, flags in runs.items():
            places, sources = _pack(flags)
            if (key := frozenset(sources.items())) not in sent:
                sent[key] = ray.put({name: path.read_bytes() for name, path in sources.items()})
            waiting[remote.options(num_cpus=flags.threads).remote(runner, flags, sweep.gpus, places, sent[key])] = (
                folder
            )
        while waiting:
            (ready,), _ = ray.wait(list(waiting))
            folder = waiting.pop(ready)
            try:
                _unpack(ray.get(ready), folder)
                yield folder, None
            except (ray.exceptions.RayError, DellError) as error:
                yield folder, str(getattr(error, "cause", error))
    finally:
        ray.shutdown()


def _check_room(nodes: list[dict[str, float]], cpus: int, sweep: SweepFlags) -> None:
    """Ray itself would wait for ever, in case a larger node is added."""
    sizes = sorted({(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes})
    if cpus and not any(has_cpus >= cpus and has_gpus >= sweep.gpus for has_cpus, has_gpus in sizes):
        held = "; ".join(f"{has_cpus:g} and {has_gpus:g}" for has_cpus, has_gpus in sizes)
        problem = f"No node has the {cpus} CPUs and {sweep.gpus:g} GPUs that a run asks for. They have {held}."
        if not sweep.wait_for_nodes:
            raise DellError(f"{problem} Ask for less, or add --wait-for-nodes if the cluster can grow.")
        log.warning("%s Waiting for the cluster to add one.", problem)


def _pack(flags: BenchFlags) -> tuple[dict[str, str], dict[str, Path]]:
    """The place in the parcel of each flag that names a file, and the file for each place.

    The files that options name keep their places round the working folder, so the options need not change.
    """
    places = {HERE: _mirrored(Path())}
    sources = {_mirrored(path): path for path in _option_files(flags).values()}
    for key in ("spec", "references", "pretrained"):
        if (path := getattr(flags, key)) and path.exists():
            places[key] = key
            inside = [each for each in files.contents(path) if each.is_file()] if path.is_dir() else []
            sources |= {f"{key}/{each.name}": each for each in inside} or {key: path}
    if registry := os.environ.get(USER_REGISTRY):
        places["registry"] = f"registry/{Path(registry).name}"
        sources |= {f"registry/{each.name}": each for each in [Path(registry), *Path(registry).parent.glob("*.py")]}
    return places, sources


def _mirrored(path: Path) -> str:
    return "/".join(["files", *Path(os.path.abspath(path)).parts[1:]])  # noqa: PTH100 (links are not followed)


def _work(runner: Runner, flags: BenchFlags, gpus: float, places: dict[str, str], parcel: Parcel) -> Parcel:
    """Each worker process serves one run, so its environment is this run's to change."""
    if not gpus:  # Ray leaves them all in sight
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # to Windows, an empty variable is none
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps files that are open
        root = Path(scratch)
        _unpack(parcel, root)
        paths = {key: root / place for key, place in places.items()}
        if "registry" in paths:
            os.environ[USER_REGISTRY] = str(paths.pop("registry"))
        out = root / "out"
        here = paths.pop(HERE)
        here.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(here):
            runner(flags.model_copy(update=paths | {"out": out}))
        made = (path for path in out.rglob("*") if path.is_file() and path.name != files.LOCK)
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in made}


def _unpack(parcel: Parcel, folder: Path) -> None:
    """The config claims a folder and the report marks it finished, so they go first and last."""
    for name in sorted(parcel, key=lambda name: (name == workfolder.REPORT, name != workfolder.CONFIG)):
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise DellError(f"A worker sent {name}, which lies outside the run's folder.")
        files.write_bytes(folder / name, parcel[name])
