"""The paper's question: does pretraining help? Each encoder is set beside the same layers untrained."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import scipy

from dellcli.benchmark.config import draft_run, with_spec
from dellcli.benchmark.references import Reference, default_references
from dellcli.benchmark.statistics import FALSE_VERDICTS, chance_of_paired_gap
from dellcli.config import BenchFlags, EncoderFlags
from dellcli.envs.capture import draw_capture
from dellcli.envs.forks import forkable
from dellcli.envs.installed import find_games
from dellcli.errors import DellError
from dellcli.experiments.candidates import REFERENCE, Candidate, candidates
from dellcli.experiments.linear_probes import linear_probes
from dellcli.experiments.records import EncoderReport, EncoderRow, Gap, LinearProbes, PlayedLesson
from dellcli.experiments.single_game import learn_single_game
from dellcli.registry.provenance import provenance
from dellcli.runtime import compute
from dellcli.storage import files, workfolder
from dellcli.storage.files import Json
from dellcli.storage.identity import digest
from dellcli.training.new_agent import frozen_encoder

log = logging.getLogger(__name__)

# Benchmark games of several genres, in which random play soon scores or dies.
PROBE_GAMES = ("Asterix", "Boxing", "Breakout", "DemonAttack", "Frostbite", "MsPacman", "Seaquest", "SpaceInvaders")
FEWEST_TO_CORRELATE = 4  # encoders


def eval_encoder(flags: EncoderFlags, shared: BenchFlags) -> tuple[EncoderReport, Path]:
    """Every result is kept under all that it depends on, so a folder also takes more encoders or seeds."""
    shared = with_spec(shared)
    compared = candidates(flags, shared)
    run = draft_run(shared.model_copy(update={"settings": None}))
    probed = [forkable(game).name for game in find_games(flags.probe_games or PROBE_GAMES)]
    preset = run.training.preset
    screens = [] if flags.probes_only else list(dict.fromkeys(flags.screens or preset.encoder_screens))
    games = run.schedule.names if screens else []
    seeds = list(range(shared.seed, shared.seed + (flags.seeds or preset.encoder_seeds)))
    overlap = {game for each in compared for game in each.config.exposure.overlap(probed + games, shared.allow_overlap)}
    for each in compared:
        each.config.check_room(1)
    references = run.references or default_references(games, run.training.threads, shared.episode_steps)
    for game in games:
        if flaw := references[game].flaw():
            raise DellError(f"{game} cannot be normalised: {flaw}. Leave it out of the spec, or use `dell calibrate`.")

    folder = shared.out or Path("runs/eval-encoder")
    with workfolder.claim(folder, "eval encoder", {}):
        rows = {each.label: _probed(each, probed, shared.seed, folder) for each in compared}
        for seed, game, screen, each in product(seeds, games, screens, compared):
            rows[each.label].play.setdefault(screen, []).append(_played(each, game, screen, seed, references, folder))
        training = run.training
        report = EncoderReport(
            rows=list(rows.values()),
            chance=linear_probes(None, probed),
            gaps=_gaps(rows, screens),
            rank_correlation={screen: _correlation(list(rows.values()), screen) for screen in screens},
            overlap=sorted(overlap),
            config={"probe_games": probed, "games": games, "screens": screens, "seeds": seeds}
            | {
                "learn_steps": training.learn_steps,
                "episodes": training.episodes,
                "episode_steps": shared.episode_steps,
            }
            | {"references": {game: references[game].model_dump() for game in games}},
            provenance=provenance([part for each in compared for part in each.config.agent.components()]),
        )
        files.write_document(folder / workfolder.REPORT, "eval-encoder", report.model_dump(mode="json"))
    return report, folder


def _once(folder: Path, kind: str, facts: object, work: Callable[[], Json]) -> Json:
    return workfolder.once(folder, f"{kind}-{digest(facts)}", work)


def _probed(candidate: Candidate, games: list[str], seed: int, folder: Path) -> EncoderRow:
    def work() -> Json:
        log.info("Probing %s.", candidate.label)
        with compute.torch_threads(config.torch_threads), compute.seeded(seed):
            scores = linear_probes(frozen_encoder(config, seed)[0], games)
        return {game: each.model_dump() for game, each in scores.items()}

    config = candidate.config
    described = config.describe_agent()
    code = [Path(__file__).with_name("linear_probes.py"), described["fingerprints"]]
    found = _once(folder, "probes", [described["encoder"], described["weights"], code, games, seed], work)
    probes = {game: LinearProbes(**each) for game, each in found.items()}
    return EncoderRow(label=candidate.label, twin=candidate.twin, agent=described, probes=probes)


def _played(
    candidate: Candidate, game: str, screen: str, seed: int, references: dict[str, Reference], folder: Path
) -> PlayedLesson:
    def work() -> Json:
        scores = learn_single_game(game, config, seed).scores
        log.info("%s, %s, %s screens, seed %d: %.0f", candidate.label, game, screen, seed, fmean(scores))
        return {"scores": scores}

    config = replace(candidate.config, capture=draw_capture(screen, seed)).playing([game])
    scores = _once(folder, "lesson", [workfolder.without_threads(config.describe()), game, seed], work)["scores"]
    return PlayedLesson(game=game, seed=seed, scores=scores, normalised=references[game].normalise(fmean(scores)))


def _gaps(rows: dict[str, EncoderRow], screens: Sequence[str]) -> list[Gap]:
    """The screens share the allowance of false verdicts, since a lead on either would be claimed as a win."""
    twins = {row.twin for row in rows.values()}
    gaps = []
    for row in rows.values():
        for other in filter(None, [row.twin, REFERENCE]) if row.label not in (*twins, REFERENCE) else ():
            gap = partial(_gap, row, rows[other])
            gaps.append(gap(None, FALSE_VERDICTS))
            gaps += [gap(screen, FALSE_VERDICTS / len(screens)) for screen in screens]
    return gaps


def _gap(row: EncoderRow, other: EncoderRow, screen: str | None, level: float) -> Gap:
    differences = np.subtract(row.values(screen), other.values(screen))
    chance = chance_of_paired_gap(differences)
    return Gap(
        encoder=row.label,
        against=other.label,
        screen=screen,
        difference=differences.mean(),
        pairs=len(differences),
        p_value=chance,
        beyond_noise=chance <= level,
        decidable=2 / 2 ** len(differences) <= level,
    )


def _correlation(rows: list[EncoderRow], screen: str) -> float | None:
    """Spearman's, between the encoders' probes and their play."""
    probes, play = ([fmean(row.values(level)) for row in rows] for level in (None, screen))
    if len(rows) < FEWEST_TO_CORRELATE or not (np.ptp(probes) and np.ptp(play)):
        return None
    return float(scipy.stats.spearmanr(probes, play).statistic)
