"""Running a sweep on Ray. Inputs and results travel as bytes, so no disk is shared."""

import logging
import os
import tempfile
from pathlib import Path

from dellcli.config import BenchFlags
from dellcli.errors import DellError
from dellcli.experiments.processes import Outcomes, Runner
from dellcli.registry.catalogue import USER_REGISTRY
from dellcli.storage import files, workfolder

RETRIES = 3  # after a worker's death
Parcel = dict[str, bytes]


def on_cluster(runner: Runner, runs: dict[Path, BenchFlags], address: str, gpus: float) -> Outcomes:
    try:
        import ray
    except ImportError:
        raise DellError("--ray needs Ray. Install DeLL with its `ray` extra.") from None
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise DellError(f"Cannot reach a Ray cluster at {address}: {error}") from None
    try:
        remote = ray.remote(max_retries=RETRIES, max_calls=1)(_work)
        waiting = {
            remote.options(num_cpus=flags.threads, num_gpus=gpus).remote(runner, flags, *_pack(flags)): folder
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


def _work(runner: Runner, flags: BenchFlags, places: dict[str, str], parcel: Parcel) -> Parcel:
    """Each worker process serves one run, so its environment is this run's to change."""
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
