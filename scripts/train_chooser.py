"""Train the chooser that the encoder `sprites` ships, on forked play of the pretraining games."""

from safetensors.numpy import save_file

from dell_builtin.encoders.chooser_training import examples, train_chooser
from dell_builtin.encoders.sprites.chooser import WEIGHTS
from dellcli.dataset.folder import read_forks
from dellcli.dataset.record import default_dataset
from dellcli.registry.catalogue import catalogue
from dellcli.runtime.compute import torch_threads

SEED = 0


def main() -> None:
    preset = catalogue().preset("default")
    files = dict(default_dataset(preset.dataset_games, preset.dataset_frames, 1, forks=True).fork_files())
    chooser = train_chooser([examples(read_forks(path)) for path in files.values()], SEED)
    save_file(chooser._asdict(), WEIGHTS, {"format": "dell-chooser 1"})
    WEIGHTS.chmod(0o644)


if __name__ == "__main__":
    with torch_threads(1):
        main()
