"""The encoders that `dell eval encoder` compares: those that were named, their untrained twins, and `sprites`."""

import os
import shlex
from dataclasses import dataclass, replace

from dellcli.agent.weights import state_hash
from dellcli.config import BenchFlags, EncoderFlags
from dellcli.errors import DellError
from dellcli.registry.catalogue import catalogue
from dellcli.storage.files import Json
from dellcli.training.config import TrainingConfig, configure_training
from dellcli.training.new_agent import frozen_encoder

REFERENCE = "sprites"


@dataclass(frozen=True)
class Candidate:
    label: str
    config: TrainingConfig
    twin: str | None = None  # the label of the same layers untrained. An encoder without pretrained weights has none


def candidates(flags: EncoderFlags, shared: BenchFlags) -> list[Candidate]:
    """Each is built once, so that a missing file or a failed download is refused before any work."""
    settings = shared.settings or {}
    common = {key: value for key, value in settings.items() if not key.startswith("encoder.")}
    given = {key.removeprefix("encoder."): settings[key] for key in settings.keys() - common.keys()}
    choices: dict[str, Json] = {str(folder): {"pretrained": folder, "settings": common} for folder in flags.folders}
    used: set[str] = set()
    for text in flags.encoders:
        name, options = _parsed(text)
        fields = catalogue().component("encoder", name).options().model_fields
        used |= given.keys() & fields.keys()
        options = {key: given[key] for key in sorted(given) if key in fields} | options
        label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
        own = {f"encoder.{key}": value for key, value in options.items()}
        choices[label] = {"encoder": name, "settings": common | own}
    if not choices:
        raise DellError("Name an encoder with --encoder, or a folder of weights with --pretrained.")
    if unused := given.keys() - used:
        raise DellError(f"No encoder that --encoder names has the option '{min(unused)}'.")
    if any(str(folder) in (*flags.encoders, REFERENCE) for folder in flags.folders):
        raise DellError("A folder of weights has the name of an encoder here. Give its path in full.")
    choices.setdefault(REFERENCE, {"encoder": REFERENCE, "settings": common})

    found = []
    for label, choice in choices.items():
        config = configure_training(shared.model_copy(update=choice)).for_single_games()
        twin = replace(config, weights=None, untrained=True)
        weights = {state_hash(frozen_encoder(each, shared.seed)[1]) for each in (config, twin)}
        if label == REFERENCE or len(weights) == 1:
            found.append(Candidate(label, config))
        else:
            found += [Candidate(label, config, f"{label}, untrained"), Candidate(f"{label}, untrained", twin)]
    return found


def _parsed(text: str) -> tuple[str, dict[str, str]]:
    """ "timm layer=1" -> "timm", {"layer": "1"}."""
    try:
        escaped = text.replace("\\", "\\\\") if os.sep == "\\" else text  # on Windows a backslash is part of a path
        name, *words = shlex.split(escaped)
        return name, {key.removeprefix("encoder."): value for key, value in (word.split("=", 1) for word in words)}
    except ValueError:
        raise DellError(f"Write an encoder as NAME, or as \"NAME OPTION=VALUE ...\", unlike '{text}'.") from None
