"""Running a sweep on Ray. Inputs and results travel as bytes, so no disk is shared."""

import logging
import os
import tempfile
from pathlib import Path

from dellcli.config import BenchFlags, SweepFlags
from dellcli.errors import DellError
from dellcli.experiments.processes import Outcomes, Runner
from dellcli.registry.catalogue import USER_REGISTRY
from dellcli.storage import files, workfolder

log = logging.getLogger(__name__)

RETRIES = 3  # after a worker's death
Parcel = dict[str, bytes]


def on_cluster(runner: Runner, runs: dict[Path, BenchFlags], sweep: SweepFlags) -> Outcomes:
    try:
        import ray

        ray.init(address=sweep.ray, logging_level=logging.ERROR, log_to_driver=False)
    except ImportError:
        raise DellError("--ray needs Ray and its client. Install DeLL with its `ray` extra.") from None
    except (ConnectionError, ValueError) as error:
        raise DellError(f"Cannot reach a Ray cluster at {sweep.ray}: {error}") from None
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        _check_room(nodes, max((flags.threads or 1 for flags in runs.values()), default=0), sweep)
        remote = ray.remote(max_retries=RETRIES, max_calls=1, num_gpus=sweep.gpus)(_work)
        waiting = {
            remote.options(num_cpus=flags.threads).remote(runner, flags, sweep.gpus, *_pack(flags)): folder
            for folder, flags in runs.items()
        }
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


def _pack(flags: BenchFlags) -> tuple[dict[str, str], Parcel]:
    """The place in the parcel of each flag that names a file, and the parcel."""
    places: dict[str, str] = {}
    parcel: Parcel = {}
    for key in ("spec", "references", "pretrained"):
        if (path := getattr(flags, key)) and path.exists():
            places[key] = key
            inside = [each for each in files.contents(path) if each.is_file()] if path.is_dir() else []
            parcel |= {f"{key}/{each.name}": each.read_bytes() for each in inside} or {key: path.read_bytes()}
    if registry := os.environ.get(USER_REGISTRY):
        places["registry"] = f"registry/{Path(registry).name}"
        parcel |= {
            f"registry/{each.name}": each.read_bytes() for each in [Path(registry), *Path(registry).parent.glob("*.py")]
        }
    return places, parcel


def _work(runner: Runner, flags: BenchFlags, gpus: float, places: dict[str, str], parcel: Parcel) -> Parcel:
    """Each worker process serves one run, so its environment is this run's to change."""
    if not gpus:  # Ray leaves them all in sight
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        _unpack(parcel, root)
        paths = {key: root / place for key, place in places.items()}
        if "registry" in paths:
            os.environ[USER_REGISTRY] = str(paths.pop("registry"))
        out = root / "out"
        runner(flags.model_copy(update=paths | {"out": out}))
        made = (path for path in out.rglob("*") if path.is_file() and path.name != files.LOCK)
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in made}


def _unpack(parcel: Parcel, folder: Path) -> None:
    """The config claims a folder and the report marks it finished, so they go first and last."""
    for name in sorted(parcel, key=lambda name: (name == workfolder.REPORT, name != workfolder.CONFIG)):
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise DellError(f"A worker sent {name}, which lies outside the run's folder.")
        files.write_bytes(folder / name, parcel[name])
