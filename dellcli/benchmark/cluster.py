"""Running a sweep on Ray. Inputs and results travel as bytes, so no disk is shared."""

import logging
import os
import tempfile
from pathlib import Path

from dellcli import files, workfolder
from dellcli.benchmark.run import bench
from dellcli.benchmark.sweep import Outcomes, Run
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.registry.catalogue import USER_REGISTRY

RETRIES = 3  # after a worker's death
Parcel = dict[str, bytes]


def on_cluster(runs: list[Run], address: str, gpus: float) -> Outcomes:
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
            remote.options(num_cpus=run.arguments["threads"], num_gpus=gpus).remote(*_pack(run.arguments)): run
            for run in runs
        }
        while waiting:
            (ready,), _ = ray.wait(list(waiting))
            run = waiting.pop(ready)
            try:
                _unpack(ray.get(ready), run.folder)
                yield run, None
            except (ray.exceptions.RayError, DellError) as error:
                yield run, str(getattr(error, "cause", error))
    finally:
        ray.shutdown()


def _pack(arguments: Json) -> tuple[Json, dict[str, str], Parcel]:
    """The arguments, the place in the parcel of each that names a file, and the parcel."""
    places: dict[str, str] = {}
    parcel: Parcel = {}
    for key in ("spec", "references", "pretrained"):
        if arguments.get(key) and (path := Path(arguments[key])).exists():
            places[key] = key
            inside = [each for each in files.contents(path) if each.is_file()] if path.is_dir() else []
            parcel |= {f"{key}/{each.name}": each.read_bytes() for each in inside} or {key: path.read_bytes()}
    if registry := os.environ.get(USER_REGISTRY):
        places["registry"] = f"registry/{Path(registry).name}"
        parcel |= {
            f"registry/{each.name}": each.read_bytes() for each in [Path(registry), *Path(registry).parent.glob("*.py")]
        }
    return arguments, places, parcel


def _work(arguments: Json, places: dict[str, str], parcel: Parcel) -> Parcel:
    """Each worker process serves one run, so its environment is this run's to change."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        _unpack(parcel, root)
        paths = {key: root / place for key, place in places.items()}
        if "registry" in paths:
            os.environ[USER_REGISTRY] = str(paths.pop("registry"))
        out = root / "out"
        bench(**arguments | paths | {"out": out})
        made = (path for path in out.rglob("*") if path.is_file() and path.name != files.LOCK)
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in made}


def _unpack(parcel: Parcel, folder: Path) -> None:
    """The config claims a folder and the report marks it finished, so they go first and last."""
    for name in sorted(parcel, key=lambda name: (name == workfolder.REPORT, name != workfolder.CONFIG)):
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise DellError(f"A worker sent {name}, which lies outside the run's folder.")
        files.write_bytes(folder / name, parcel[name])
