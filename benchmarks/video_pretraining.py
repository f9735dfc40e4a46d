"""Whether a mapper knows a new game when it sees one, after pretraining on nothing but lossy videos."""

from common import WORK, save
from ocr import video
from screens import measure

import dellcli
from dellcli.config import AgentFlags
from dellcli.dataset.record import default_games
from dellcli.dataset.video.importing import import_video
from dellcli.dataset.video.request import VideoRequest
from dellcli.envs.games import benchmark_games
from dellcli.storage.files import Json

GAMES = 16
MAPPERS = ("cec", "cec-span")


def main() -> None:
    dataset, weights = WORK / "video-dataset", WORK / "video-weights"
    for game in default_games(GAMES):
        import_video(VideoRequest(video=video(game), game=game), dataset)
    report = dellcli.pretrain(datasets=[dataset], mappers=MAPPERS, threads=1, out=weights)
    rates: Json = {}
    for mapper in MAPPERS:
        flags = AgentFlags(pretrained=weights, mapper=mapper, threads=1)
        rates[mapper] = measure(benchmark_games(), flags, ["clean"])["rates"]["clean"]
    save("video-pretraining", {"rates": rates} | {key: report[key] for key in ("dataset", "mappers", "config")})


if __name__ == "__main__":
    main()
