"""The public functions that take a command's flags as keyword arguments."""

from typing import Any

from dellcli.benchmark.config import RunConfig, configure_run
from dellcli.benchmark.records import Report
from dellcli.benchmark.run import run_benchmark
from dellcli.config import BenchFlags, PretrainFlags
from dellcli.errors import validate
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.training.pretrain import run_pretraining

PAGE = "report.html"


def plan_bench(**flags: Any) -> RunConfig:
    """Check the flags of `dell bench`, and run nothing. `--set` is `settings`, a dictionary."""
    return configure_run(validate(BenchFlags, flags, "bench"))


def bench(**flags: Any) -> Json:
    """Run the benchmark, or resume it, and return its report."""
    return run_with_page(plan_bench(**flags)).model_dump(mode="json")


def pretrain(**flags: Any) -> Json:
    """Train an encoder, then mappers on its embeddings. Returns the report, whose `weights` names the folder."""
    return run_pretraining(validate(PretrainFlags, flags, "pretrain"))


def run_with_page(config: RunConfig) -> Report:
    def write_page(report: Report) -> None:
        from dellcli.reporting.page import run_page  # matplotlib is slow to import

        files.write_bytes(config.folder / PAGE, run_page(report).encode())

    return run_benchmark(config, write_page)


def run_flags(flags: BenchFlags) -> None:
    """What each process of a sweep calls."""
    run_with_page(configure_run(flags))
