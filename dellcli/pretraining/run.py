"""Pretraining: the paper's Algorithm 1."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dellcli import compute, cores, files, workfolder
from dellcli.agent import store
from dellcli.agent.blueprint import new_encoder, trainable
from dellcli.agent.system import Component, component, options_by_kind
from dellcli.agent.weights import Exposure, Weights, WeightsManifest, freeze, shipped_weights
from dellcli.dataset.folder import Dataset
from dellcli.dataset.record import default_dataset
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.interfaces import EncoderTraining
from dellcli.pretraining.mapper import embed_games, fit_mapper, held_out
from dellcli.progress import progress_bar
from dellcli.registry.catalogue import catalogue
from dellcli.reporting.provenance import provenance
from dellcli.seeds import derive

log = logging.getLogger(__name__)

MIN_GAMES = 2
CHECKPOINT = "checkpoint.safetensors"
PICTURE = "reconstructions.png"


@dataclass(frozen=True)
class Recipe:
    encoder: Component
    mappers: list[Component]
    base: Weights | None  # if given, its encoder is kept
    encoder_steps: int
    mapper_steps: int
    seed: int
    device: str


def pretrain(
    *,
    encoder: str | None = None,
    mappers: Sequence[str] = ("cec",),
    datasets: Sequence[Path | str] = (),
    pretrained: Path | str | None = None,
    preset: str = "default",
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
    out: Path | str | None = None,
) -> Json:
    """Train an encoder, then mappers on its embeddings. Returns the report, whose `weights` names the folder."""
    budgets, threads = catalogue().preset(preset), cores.choose_threads(threads)
    base = Weights.load(Path(pretrained)) if pretrained else None
    chosen, heads = _components(encoder, mappers, base, settings)
    device = compute.choose_device(device, heavy=True)
    recipe = Recipe(chosen, heads, base, steps or budgets.encoder_steps, budgets.mapper_steps, seed, device)
    given = Dataset.open(*map(Path, datasets)) if datasets else None
    if given is not None and len(given.games) < MIN_GAMES:
        raise DellError(f"Pretraining needs at least {MIN_GAMES} games, as one is held out; got {len(given.games)}.")
    config = {
        "encoder": chosen.model_dump(),
        "mappers": [head.model_dump() for head in heads],
        "kept_encoder": base.encoder_hash() if base else None,
        "dataset": given.fingerprint() if given else f"default-{budgets.dataset_games}x{budgets.dataset_frames}",
        "encoder_steps": recipe.encoder_steps if trainable(chosen) and not base else 0,
        "mapper_steps": recipe.mapper_steps,
        "seed": seed,
        "device": device,
        "threads": threads,
    }
    folder = Path(out) if out else workfolder.default_folder("pretrain", config)
    in_place = pretrained is not None and _joins(recipe, Path(pretrained), Path(out) if out else None)
    if in_place:
        folder = Path(str(pretrained))
    report = folder / (f"report-{'-'.join(mappers)}.json" if in_place else workfolder.REPORT)
    with files.locked(folder) if in_place else workfolder.claim(folder, "pretrain", config):
        if in_place or not report.exists():
            dataset = given or default_dataset(budgets.dataset_games, budgets.dataset_frames, threads)
            with compute.torch_threads(threads):
                figures = _algorithm_1(recipe, dataset, folder)
            origin = provenance([chosen, *heads], device)
            files.write_document(report, "pretraining", figures | {"config": config, "provenance": origin})
        (folder / CHECKPOINT).unlink(missing_ok=True)
        return files.read_document(report, "pretraining") | {"weights": str(folder)}


def _algorithm_1(recipe: Recipe, dataset: Dataset, folder: Path) -> Json:
    weights, figures = (recipe.base, {}) if recipe.base else _train_encoder(recipe, dataset, folder)
    encoder = new_encoder(recipe.encoder, 0, fetch=False)
    freeze(encoder, weights.groups["encoder"], recipe.device)
    embedded, fitted = embed_games(encoder, dataset, recipe.seed), {}
    for mapper in recipe.mappers:
        state, fitted[mapper.name] = fit_mapper(mapper, embedded, recipe.mapper_steps, recipe.seed)
        weights.groups[f"mapper-{mapper.name}"], weights.manifest.mappers[mapper.name] = state, mapper
    weights.manifest.exposure = weights.manifest.exposure.plus(dataset.games, dataset.types)
    weights.save(folder)
    return {
        "encoder": figures,
        "mappers": fitted,
        "dataset": {"games": dataset.games, "held_out": _split(dataset)[1].games, "frames": len(dataset)},
        "stored_mb": {group: store.size_in_bytes(state) / 1e6 for group, state in weights.groups.items()},
    }


def _train_encoder(recipe: Recipe, dataset: Dataset, folder: Path) -> tuple[Weights, Json]:
    def train() -> Json:
        seed, started = derive(recipe.seed, "encoder"), time.perf_counter()
        encoder = new_encoder(recipe.encoder, seed, fetch=True).to(recipe.device)
        seen, unseen = _split(dataset)
        with compute.seeded(seed), progress_bar("Training the encoder", recipe.encoder_steps) as advance:
            figures = encoder.pretrain(
                EncoderTraining(
                    dataset=seen,
                    held_out=unseen,
                    steps=recipe.encoder_steps,
                    seed=seed,
                    checkpoint=folder / CHECKPOINT,
                    progress=advance,
                )
            )
        if (picture := figures.pop("picture", None)) is not None:
            with files.replacing(folder / PICTURE) as file:
                Image.fromarray(picture.repeat(2, 0).repeat(2, 1)).save(file, "PNG")
        manifest = WeightsManifest(
            encoder=recipe.encoder, mappers={}, exposure=Exposure().plus(dataset.games, dataset.types)
        )
        Weights(manifest, {"encoder": store.stored_state(encoder)}).save(folder)
        return figures | {"seconds": time.perf_counter() - started}

    figures = workfolder.once(folder, "encoder", train)
    return Weights.load(folder), figures


def _split(dataset: Dataset) -> tuple[Dataset, Dataset]:
    games = np.array(dataset.games)
    unseen = held_out(len(games))
    return dataset.only(games[~unseen].tolist()), dataset.only(games[unseen].tolist())


def _components(
    encoder: str | None, mappers: Sequence[str], base: Weights | None, settings: Mapping[str, Any] | None
) -> tuple[Component, list[Component]]:
    options = options_by_kind(settings)
    for kind in ("selector", "learner", "agent", *(["encoder"] if base else [])):
        if options[kind]:
            raise DellError(f"This run trains no {kind}, so its options cannot be set.")
    if base and encoder not in (None, base.manifest.encoder.name):
        raise DellError(f"--pretrained holds the encoder '{base.manifest.encoder.name}', not '{encoder}'.")
    chosen = base.manifest.encoder if base else component("encoder", encoder or "resnet-vae", options["encoder"])
    heads = [component("mapper", name, options["mapper"]) for name in dict.fromkeys(mappers)]
    for part in [chosen, *heads]:
        part.offer().load()
    return chosen, heads


def _joins(recipe: Recipe, source: Path, out: Path | None) -> bool:
    """New mappers join their encoder's folder, unless that would replace one or change the package."""
    assert recipe.base is not None
    shipped = shipped_weights(recipe.encoder.name)
    return (
        (out is None or out.resolve() == source.resolve())
        and not (shipped and shipped.resolve() == source.resolve())
        and not any(mapper.name in recipe.base.manifest.mappers for mapper in recipe.mappers)
    )
