"""The README's benchmark command on all the cores: its time beside the bare emulator's, and its peak memory."""

import shutil

from common import RESULTS, WORK, measure_command, save
from speed import bare

import dellcli
from dellcli.benchmark.records import read_report
from dellcli.runtime import cores

FLAGS = "--alpha 5 --beta 10 --seed 1"


def main() -> None:
    folder, threads = WORK / "default", cores.choose_threads(None)
    shutil.rmtree(folder, ignore_errors=True)  # a resumed run would be timed short
    plan = dellcli.plan_bench(alpha=5, beta=10)
    estimate = 60 * plan.estimated_minutes
    rates = [bare(threads, True, game)["steps_per_second"] for game in plan.schedule.names]
    emulator = sum(plan.training.learn_steps / rate for rate in rates)
    figures, report = measure_command("bench", *FLAGS.split(), "--out", folder), read_report(folder)
    sessions = {
        mode: sum(each.seconds for each in report.sessions if each.mode == mode) for mode in ("learn", "evaluate")
    }
    parts = {
        "learning": report.metrics.learn_seconds,
        "the rest of the lessons' sessions": sessions["learn"] - report.metrics.learn_seconds,
        "the other sessions": sessions["evaluate"],
        "the start, the closing pass and the page": figures["seconds"] - sum(sessions.values()),
    }
    figures |= {"emulator_seconds": emulator, "over_emulator": figures["seconds"] / emulator}
    save("default-run", {"flags": FLAGS, "estimated_seconds": estimate, "parts": parts} | figures)
    shutil.copy(folder / "report.json", RESULTS.parent / "reports" / "default" / "sprite-seed1.json")


if __name__ == "__main__":
    main()
