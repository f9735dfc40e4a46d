"""Pretraining: the paper's Algorithm 1."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dellcli.agent.weights import Exposure, Weights, WeightsManifest, freeze, new_encoder, shipped_weights
from dellcli.config import ComponentConfig, PretrainFlags
from dellcli.dataset.folder import Dataset
from dellcli.dataset.record import default_dataset
from dellcli.errors import DellError
from dellcli.interfaces import EncoderTraining
from dellcli.registry.catalogue import catalogue
from dellcli.registry.components import class_of, configure_component, options_by_kind
from dellcli.registry.fingerprint import fingerprints
from dellcli.registry.provenance import provenance
from dellcli.runtime import compute, cores
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store, workfolder
from dellcli.storage.files import Json
from dellcli.training.config import trainable
from dellcli.training.embedding import kept_embeddings
from dellcli.training.mapper import embed_games, fit_mapper, held_out

log = logging.getLogger(__name__)

MIN_GAMES, ENOUGH_GAMES = 2, 8
CHECKPOINT = "checkpoint.safetensors"
PICTURE = "reconstructions.png"


@dataclass(frozen=True)
class PretrainingConfig:
    encoder: ComponentConfig
    mappers: list[ComponentConfig]
    base: Weights | None  # if given, its encoder is kept
    encoder_steps: int
    mapper_steps: int
    seed: int
    device: str


def run_pretraining(flags: PretrainFlags) -> Json:
    """Returns the report, whose `weights` names the folder."""
    budgets, threads = catalogue().preset(flags.preset), cores.choose_threads(flags.threads)
    base = Weights.load(flags.pretrained) if flags.pretrained else None
    chosen, heads = _components(flags, base)
    device, steps = compute.choose_device(flags.device, heavy=True), flags.steps or budgets.encoder_steps
    config = PretrainingConfig(chosen, heads, base, steps, budgets.mapper_steps, flags.seed, device)
    given = Dataset.open(*flags.datasets) if flags.datasets else None
    if given is not None and len(given.games) < MIN_GAMES:
        raise DellError(f"Pretraining needs at least {MIN_GAMES} games, as one is held out; got {len(given.games)}.")
    if given is not None and len(given.games) < ENOUGH_GAMES:
        log.warning("With fewer than %d games, the mapper will often take a new game for a known one.", ENOUGH_GAMES)
    described = {
        "encoder": chosen.model_dump(),
        "mappers": [head.model_dump() for head in heads],
        "kept_encoder": base.encoder_hash() if base else None,
        "dataset": given.fingerprint() if given else f"default-{budgets.dataset_games}x{budgets.dataset_frames}",
        "encoder_steps": config.encoder_steps if trainable(chosen) and not base else 0,
        "mapper_steps": config.mapper_steps,
        "fingerprints": fingerprints([chosen, *heads]),
        "seed": flags.seed,
        "device": device,
        "threads": threads,
    }
    folder = flags.out or workfolder.default_folder("pretrain", described)
    in_place = flags.pretrained is not None and _joins(config, flags.pretrained, flags.out)
    if flags.pretrained and in_place:
        folder = flags.pretrained
    report = folder / (f"report-{'-'.join(flags.mappers)}.json" if in_place else workfolder.REPORT)
    with files.locked(folder) if in_place else workfolder.claim(folder, "pretrain", described):
        if in_place or not report.exists():
            forks = class_of(chosen).learns_from_forks and not base
            dataset = given or default_dataset(budgets.dataset_games, budgets.dataset_frames, threads, forks)
            with compute.torch_threads(threads):
                figures = _algorithm_1(config, dataset, folder)
            origin = provenance([chosen, *heads], device)
            files.write_document(report, "pretraining", figures | {"config": described, "provenance": origin})
        (folder / CHECKPOINT).unlink(missing_ok=True)
        return files.read_document(report, "pretraining") | {"weights": str(folder)}


def _algorithm_1(config: PretrainingConfig, dataset: Dataset, folder: Path) -> Json:
    weights, figures = (config.base, {}) if config.base else _train_encoder(config, dataset, folder)
    encoder = new_encoder(config.encoder, 0, fetch=False)
    freeze(encoder, weights.groups["encoder"], config.device)
    fitted = {}
    with kept_embeddings(config.encoder, encoder) as embed:
        embedded = embed_games(embed, dataset, config.seed)
        for mapper in config.mappers:
            state, fitted[mapper.name] = fit_mapper(mapper, embedded, config.mapper_steps, config.seed)
            weights.groups[f"mapper-{mapper.name}"], weights.manifest.mappers[mapper.name] = state, mapper
    weights.manifest.exposure = weights.manifest.exposure.plus(dataset.games, dataset.types)
    weights.save(folder)
    return {
        "encoder": figures,
        "mappers": fitted,
        "dataset": {"games": dataset.games, "held_out": _split(dataset)[1].games, "frames": len(dataset)},
        "stored_mb": {group: store.size_in_bytes(state) / 1e6 for group, state in weights.groups.items()},
    }


def _train_encoder(config: PretrainingConfig, dataset: Dataset, folder: Path) -> tuple[Weights, Json]:
    def train() -> Json:
        seed, started = derive(config.seed, "encoder"), time.perf_counter()
        encoder = new_encoder(config.encoder, seed, fetch=True).to(config.device)
        seen, unseen = _split(dataset)
        with compute.seeded(seed), progress_bar("Training the encoder", config.encoder_steps) as advance:
            figures = encoder.pretrain(
                EncoderTraining(
                    dataset=seen,
                    held_out=unseen,
                    steps=config.encoder_steps,
                    seed=seed,
                    checkpoint=folder / CHECKPOINT,
                    progress=advance,
                )
            )
        if (picture := figures.pop("picture", None)) is not None:
            with files.replacing(folder / PICTURE) as file:
                Image.fromarray(picture.repeat(2, 0).repeat(2, 1)).save(file, "PNG")
        manifest = WeightsManifest(
            encoder=config.encoder, mappers={}, exposure=Exposure().plus(dataset.games, dataset.types)
        )
        Weights(manifest, {"encoder": store.stored_state(encoder)}).save(folder)
        return figures | {"seconds": time.perf_counter() - started}

    figures = workfolder.once(folder, "encoder", train)
    return Weights.load(folder), figures


def _split(dataset: Dataset) -> tuple[Dataset, Dataset]:
    games = np.array(dataset.games)
    unseen = held_out(len(games))
    return dataset.only(games[~unseen].tolist()), dataset.only(games[unseen].tolist())


def _components(flags: PretrainFlags, base: Weights | None) -> tuple[ComponentConfig, list[ComponentConfig]]:
    encoder, options = flags.encoder, options_by_kind(flags.settings)
    trained = ("mapper",) if base else ("mapper", "encoder")
    for kind in options:
        if options[kind] and kind not in trained:
            raise DellError(f"This run trains no {kind}, so its options cannot be set.")
    if base and encoder not in (None, base.manifest.encoder.name):
        raise DellError(f"--pretrained holds the encoder '{base.manifest.encoder.name}', not '{encoder}'.")
    chosen = (
        base.manifest.encoder if base else configure_component("encoder", encoder or "resnet-vae", options["encoder"])
    )
    heads = [configure_component("mapper", name, options["mapper"]) for name in dict.fromkeys(flags.mappers)]
    for part in [chosen, *heads]:
        class_of(part)
    return chosen, heads


def _joins(config: PretrainingConfig, source: Path, out: Path | None) -> bool:
    """New mappers join their encoder's folder, unless that would replace one or change the package."""
    assert config.base is not None
    shipped = shipped_weights(config.encoder.name)
    return (
        (out is None or out.resolve() == source.resolve())
        and not (shipped and shipped.resolve() == source.resolve())
        and not any(mapper.name in config.base.manifest.mappers for mapper in config.mappers)
    )
