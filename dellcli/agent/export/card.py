"""An exported agent's model card."""

import string

from dellcli.agent.labels import Label
from dellcli.agent.saved import AgentManifest
from dellcli.registry.versions import version_of

MARKUP = set(string.punctuation) - set("-',")
CARD = """\
# A DeLL agent for a small device

It recognises the games below from their pixels, and plays each with its own policy. It does not learn.
DeLL {version} exported it, and its tensors take {megabytes:.1f} MB.

## Scores

| Task | Game | Mean score | Episodes | Steps of learning |
|---|---|---|---|---|
{tasks}

The agent recorded these scores when it learned each game, and they were not measured again for this export.
`dell bench` and `dell agent learn` score the stored policy on new episodes, with sticky actions at 0.25. A score
marked * is that of the last episodes that it played while it learned as it went.

## Running it

Install DeLL {version} or later with pip's `--no-deps`, and then `pip install -r requirements.txt`.

```python
import dellcli

agent = dellcli.load_agent("this-folder")
action = agent(screen)  # a whole RGB or grey screen, one for every four frames of the console
```

The action is numbered as in gymnasium's full action space. Call `agent.reset()` when an episode opens.
`agent.game` names the game that it is playing, and `agent.known` is false while the screen is unfamiliar. The first
run compiles the player, which takes a while. To find the game within a window, between bars or at a slant,
it also needs `pip install opencv-python-headless`.

## How it was made

| Component | Name |
|---|---|
{components}

Pretraining saw these games: {games}.

## Limits

- An unknown game is played with the nearest known game's policy.
- Variants of a game that look alike may get one another's policy, or all get the first one's.
- Each screen should pool the last two of its four frames, since many games draw sprites on alternate frames.
"""


def model_card(manifest: AgentManifest, megabytes: float) -> str:
    tasks = [
        f"| {task} | {_text(label.game)} | {_score(label)} | {label.episodes:,} | {label.learn_steps:,} |"
        for task, label in manifest.tasks.items()
    ]
    return CARD.format(
        version=version_of("dellcli"),
        megabytes=megabytes,
        tasks="\n".join(tasks),
        components="\n".join(f"| {part.kind} | {_text(part.name)} |" for part in manifest.system.components()),
        games=", ".join(map(_text, manifest.exposure.games)) or "none",
    )


def _score(label: Label) -> str:
    return "-" if label.score is None else f"{label.score:,.1f}" + " *" * label.while_learning


def _text(name: str) -> str:
    """Nothing in it counts as Markdown, where a backslash is dropped only before ASCII's punctuation."""
    return "".join(f"\\{each}" if each in MARKUP else each for each in " ".join(name.split()))
