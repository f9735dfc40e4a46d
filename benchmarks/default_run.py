"""The time and peak memory of the README's benchmark command, on all the cores."""

import shutil

from common import RESULTS, WORK, measure_command, save

FLAGS = "--alpha 5 --beta 10 --seed 1"


def main() -> None:
    folder = WORK / "default"
    shutil.rmtree(folder, ignore_errors=True)  # a resumed run would be timed short
    save("default-run", {"flags": FLAGS} | measure_command("bench", *FLAGS.split(), "--out", folder))
    shutil.copy(folder / "report.json", RESULTS.parent / "reports" / "default" / "sprite-seed1.json")


if __name__ == "__main__":
    main()
