"""The smoke run's time and MI, beside those of an earlier checkout. The argument is that checkout's folder."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import save

from dellcli.storage.files import Json

FLAGS = "--preset smoke --alpha 2 --beta 4"


def smoke(checkout: Path) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        paths = {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "plugins")])}
        command, started = [sys.executable, "-m", "dellcli", "bench", *FLAGS.split(), "--json"], time.perf_counter()
        done = subprocess.run(command, cwd=scratch, env=os.environ | paths, stdout=subprocess.PIPE, check=True)
    report, seconds = json.loads(done.stdout), time.perf_counter() - started
    return {"method": report["config"]["method"], "seconds": seconds} | {
        key: report["metrics"][key] for key in ("MI", "LS")
    }


def main() -> None:
    earlier, today = smoke(Path(sys.argv[1]).resolve()), smoke(Path(__file__).resolve().parents[1])
    ratios = {key: today[key] / earlier[key] for key in ("seconds", "MI")}
    save("versus-release", {"flags": FLAGS, "earlier": earlier, "today": today, "ratios": ratios})


if __name__ == "__main__":
    main()
