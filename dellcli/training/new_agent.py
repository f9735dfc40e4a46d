"""Making an agent that has learned nothing yet."""

import logging

from dellcli.agent.saved import AgentManifest, SavedAgent
from dellcli.agent.weights import freeze, new_encoder
from dellcli.config import ComponentConfig
from dellcli.dataset.record import default_dataset
from dellcli.interfaces import Encoder, Tensors
from dellcli.registry.components import build
from dellcli.runtime import compute
from dellcli.runtime.seeds import derive
from dellcli.storage import store
from dellcli.training.config import SPOT_FRAMES, SPOT_GAMES, TrainingConfig
from dellcli.training.embedding import kept_embeddings
from dellcli.training.mapper import embed_games, fit_mapper

log = logging.getLogger(__name__)


def new_agent(config: TrainingConfig, seed: int) -> SavedAgent:
    """An encoder or a mapper that was not pretrained gets its weights now."""
    agent, frozen = config.agent, {}
    if agent.encoder:
        encoder, frozen["encoder"] = frozen_encoder(config, seed)
        if agent.mapper:
            frozen["mapper"] = config.mapper_state or _new_mapper(agent.mapper, encoder, config)
    manifest = AgentManifest(system=agent, exposure=config.exposure, seed=seed)
    return SavedAgent(manifest, frozen, config.device)


def frozen_encoder(config: TrainingConfig, seed: int) -> tuple[Encoder, Tensors]:
    """With its weights as they are stored."""
    assert config.agent.encoder is not None
    fetch = config.weights is None and not config.untrained
    encoder = new_encoder(config.agent.encoder, derive(seed, "encoder"), fetch=fetch)
    state = config.weights.groups["encoder"] if config.weights else store.stored_state(encoder)
    freeze(encoder, state, config.device)
    return encoder, state


def _new_mapper(mapper: ComponentConfig, encoder: Encoder, config: TrainingConfig) -> Tensors:
    if not config.fits_mapper:
        with compute.seeded(0):
            return store.stored_state(build(mapper, encoder.embedding_size))
    assert config.agent.encoder is not None
    log.info("Fitting the mapper '%s' to this encoder. `dell pretrain` can do that once for all.", mapper.name)
    preset = config.preset
    games, frames = min(SPOT_GAMES, preset.dataset_games), min(SPOT_FRAMES, preset.dataset_frames)
    dataset = default_dataset(games, frames, config.threads)
    with compute.torch_threads(config.threads), kept_embeddings(config.agent.encoder, encoder) as embed:
        return fit_mapper(mapper, embed_games(embed, dataset, 0), preset.mapper_steps, 0)[0]
