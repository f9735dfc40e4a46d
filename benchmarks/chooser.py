"""Train the chooser that `sprites` ships, on forked play of the 47 pretraining games, and cross-validate it there."""

import numpy as np
from common import save
from locator import GOOD, share_right
from safetensors.numpy import save_file

from dell_builtin.encoders.chooser_training import examples, train_chooser
from dell_builtin.encoders.sprites.chooser import WEIGHTS
from dellcli.dataset.folder import read_forks
from dellcli.dataset.record import default_dataset
from dellcli.registry.catalogue import catalogue
from dellcli.runtime.compute import torch_threads

FOLDS = 4
SEED = 0


def main() -> None:
    preset = catalogue().preset("default")
    files = dict(default_dataset(preset.dataset_games, preset.dataset_frames, 1, forks=True).fork_files())
    games = {game: examples(read_forks(path)) for game, path in files.items()}
    chooser = train_chooser(list(games.values()), SEED)
    save_file(chooser._asdict(), WEIGHTS, {"format": "dell-chooser 1"})
    WEIGHTS.chmod(0o644)

    right = {}
    for fold in range(FOLDS):
        held_out = list(games)[fold::FOLDS]
        chooser = train_chooser([found for game, found in games.items() if game not in held_out], SEED)
        for game in held_out:
            play = read_forks(files[game])
            right[game] = share_right(play, play, chooser)
    judged = [share for share in right.values() if share is not None]
    summary = {"judged": len(judged), "good": sum(share >= GOOD for share in judged), "mean": float(np.mean(judged))}
    save("chooser", summary | {"games": dict(sorted(right.items()))})


if __name__ == "__main__":
    with torch_threads(1):
        main()
