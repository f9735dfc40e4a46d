"""Running a report's own config again, and comparing the two runs.

A report only names components. They are looked up among those that are installed or that the user's registry file has.
"""

import re
from collections.abc import Callable, Iterator

from pydantic import BaseModel

from dellcli.benchmark.config import ready, run_of
from dellcli.benchmark.records import RunConfig
from dellcli.benchmark.reports import AnyReport, played_scores
from dellcli.benchmark.run import Run
from dellcli.benchmark.stream_records import StreamReport
from dellcli.benchmark.verify import mismatches
from dellcli.config import KINDS, AgentConfig, BenchFlags, RerunFlags, SessionFlags, StreamFlags
from dellcli.envs.installed import find_game
from dellcli.errors import DellError, validate
from dellcli.registry.catalogue import catalogue
from dellcli.registry.fingerprint import named_files
from dellcli.storage import workfolder
from dellcli.storage.files import Json

HOW_IT_RAN = ("device", "threads")
INSTALL = "Install it, or name its registry file with --registry."


class Rerun(BaseModel):
    equal: bool  # whether every episode has the score that it had
    scores: list[str]  # where they differ
    # Each of these lists what differs, where "there" is the stored run and "here" is the new one.
    code: list[str]
    versions: list[str]
    machine: list[str]


def configure_rerun(report: AnyReport, flags: RerunFlags) -> Run:
    config = report.config
    if (flags.out / workfolder.REPORT).exists():
        raise DellError(f"{flags.out} holds a finished run, so nothing would be run again. Choose another --out.")
    if fault := next(mismatches(report), None):
        raise DellError(f"{flags.run} is rejected: {fault}.")
    _check_installed(report)
    _check_files(config)
    for game in config.schedule.names:
        if find_game(game).name != game:
            raise DellError(f"The report's game '{game}' is not installed under that name.")
    given = _flags_of(report) | flags.model_dump(exclude={"run"}, exclude_none=True)
    # A report does not name its preset, which also says how a mapper without weights is fitted.
    for preset in catalogue().presets:
        run = run_of(validate(BenchFlags, given | {"preset": preset}, flags.run), config.schedule, config.references)
        if run.config["weights"] == config.weights:
            break
    else:
        unlike = "; ".join(workfolder.differences(config.weights, run.config["weights"]))
        raise DellError(f"The run had other weights: {unlike}. Name their folder with --pretrained.")
    if _names(run.training.agent) != _names(config):
        raise DellError(f"The method '{config.method}' was {_names(config)}, and here is {_names(run.training.agent)}.")
    return ready(run, flags.threads)


def _check_installed(report: AnyReport) -> None:
    """Those of its provenance include the environments of plugins."""
    origins = report.provenance.get("plugins", {})
    for key in dict.fromkeys([*(f"{part.kind}:{part.name}" for part in report.config.components()), *origins]):
        kind, _, name = key.partition(":")
        if name not in catalogue().components.get(kind, ()):
            origin = f", from {origins[key]}" if key in origins else ""
            raise DellError(f"The run needs the {kind} '{name}'{origin}. {INSTALL}")
    if report.config.method not in catalogue().methods:
        raise DellError(f"The run needs the method '{report.config.method}'. {INSTALL}")


def _check_files(config: RunConfig) -> None:
    """A plugin might import a Python file that its option names, so only the user may name one."""
    for part in config.components():
        for option, value in part.options.items():
            key = f"{part.kind}.{option}"
            if re.search(r"\.py\b", str(value)):
                raise DellError(f"The run's {key} names the Python file {value}. If you trust it, use `dell bench`.")
            if f"{key} file" in config.fingerprints and option not in named_files(part):
                raise DellError(f"The run needs the file {value}, which its {key} names.")


def _flags_of(report: AnyReport) -> Json:
    config = report.config
    stated = config.model_dump()
    is_stream = isinstance(report, StreamReport)
    own = StreamFlags if is_stream else SessionFlags
    kept = {"method", "seed", "learn_steps", "screen", "delay", "threads", *own.model_fields}
    flags = {key: value for key, value in stated.items() if key in kept}
    flags |= {kind: stated[kind]["name"] for kind in KINDS if kind != "agent" and stated[kind]}
    return flags | {
        "stream": is_stream,
        "strategies": [each.name for each in config.strategies],
        "settings": dict(_settings(config)),
        "allow_overlap": bool(report.overlap),
        "device": "cpu" if stated.get("device") == "cpu" else "auto",
    }


def _settings(config: AgentConfig) -> Iterator[tuple[str, object]]:
    for part in config.components():
        owner = part.name if part.kind == "strategy" else part.kind
        yield from ((f"{owner}.{option}", value) for option, value in part.options.items())


def _names(config: AgentConfig) -> str:
    """An early report does not state its network."""
    return " + ".join(part.name for part in config.components() if part.kind != "network")


def compare_runs(stored: AnyReport, again: AnyReport) -> Rerun:
    def differing(facts: Callable[[AnyReport], Json]) -> list[str]:
        return list(workfolder.differences(facts(stored), facts(again)))

    before = played_scores(stored)
    after = played_scores(again)
    changed = [place for place in before | after if before.get(place) != after.get(place)]
    return Rerun(
        equal=not changed,
        scores=changed,
        code=differing(_code),
        versions=differing(_versions),
        machine=differing(_machine),
    )


def _code(report: AnyReport) -> Json:
    """The rest of the config was copied, so it differs only where the code now reads it otherwise."""
    return report.config.model_dump(mode="json", exclude=set(HOW_IT_RAN))


def _versions(report: AnyReport) -> Json:
    return {key: each for key, each in report.provenance.items() if key != "hardware"}


def _machine(report: AnyReport) -> Json:
    stated = report.config.model_dump()
    return report.provenance.get("hardware", {}) | {key: stated.get(key) for key in HOW_IT_RAN}
