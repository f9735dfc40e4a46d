"""Flags that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from dellcli.config import Screen
from dellcli.errors import Model, validate
from dellcli.registry.catalogue import USER_REGISTRY

Decorator = Callable[[Any], Any]


class UserPath(click.Path):
    """`~` also works after `=`, where a shell leaves it alone."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        return Path(value).expanduser()


PATH = UserPath()
COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _use_registry(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path:
        os.environ[USER_REGISTRY] = str(path.resolve())  # in the environment, so that a sweep's processes get it


def _pairs(given: tuple[str, ...], form: str) -> list[tuple[str, str]]:
    for each in given:
        if "=" not in each:
            raise click.BadParameter(f"write {form}, not '{each}'.")
    return [(key.strip(), value.strip()) for key, _, value in (each.partition("=") for each in given)]


def _settings(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for key, value in _pairs(given, "KIND.OPTION=VALUE, such as learner.lr=3e-4"):
        if settings.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} takes one value, and is given both {settings[key]} and {value}.")
    return settings


def listed(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """For a flag that may be repeated, or given several values with commas between them."""
    return [item.strip() for each in given for item in each.split(",") if item.strip()]


def _grid(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for key, values in _pairs(given, "KIND.OPTION=VALUES or KIND=NAMES, such as learner.lr=1e-3,3e-4"):
        grid.setdefault(key, []).extend(value.strip() for value in values.split(",") if value.strip())
        if not grid[key]:
            raise click.BadParameter(f"{key} has no values.")
    return grid


def by_default(text: str, default: str) -> str:
    """Help for a flag whose default depends on other things, in the form that click gives a plain one."""
    return f"{text}  [default: {default}]"


grid = click.option(
    "--grid",
    multiple=True,
    callback=_grid,
    metavar="KIND[.OPTION]=A,B",
    help=by_default("Try each of these values, or components. Repeat it to cross several.", "none"),
)
registry = click.option(
    "--registry",
    type=PATH,
    callback=_use_registry,
    expose_value=False,
    help=by_default("A registry.toml of your own.", "$DELL_REGISTRY"),
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help=by_default("Print one JSON document and nothing else.", "off")
)
metric = click.option(
    "--metric",
    metavar="NAME",
    help=by_default("The metric that ranks methods and decides verdicts.", "the final score"),
)
out = click.option("--out", type=PATH, help=by_default("The output folder.", "one under runs/"))
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Fixes all that is random.")
preset = click.option("--preset", default="default", help="The budgets: smoke, default or long.")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_settings,
    metavar="KIND.OPTION=VALUE",
    help=by_default("A component's option.", "as `dell plugins` lists them"),
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    help="auto takes a GPU for large networks.",
)
threads = click.option("--threads", type=click.IntRange(1, 1024), help=by_default("Cores to use.", "all, up to 8"))
allow_overlap = click.option(
    "--allow-overlap", is_flag=True, help=by_default("Accept games that pretraining saw.", "off")
)
screen = click.option(
    "--screen",
    type=click.Choice(get_args(Screen), case_sensitive=False),
    default="clean",
    help="What the agent sees: exact pixels, a video capture, a camera's picture, or that of a window at a slant.",
)
delay = click.option("--delay", type=click.IntRange(0, 600), default=0, help="Frames by which actions are late.")
method = click.option("--method", help=by_default("A named set of components. `dell plugins` lists them.", "sprite"))
machine = together(device, threads)
components = together(
    *(
        click.option(f"--{kind}", help=by_default(f"Replaces the method's {kind}.", "its own"))
        for kind in ("encoder", "mapper", "selector", "learner", "network", "detector")
    ),
    click.option(
        "--strategy",
        "strategies",
        multiple=True,
        help=by_default("Adds to how a shared network is trained, and needs no --method. Repeat it for more.", "none"),
    ),
    click.option("--pretrained", type=PATH, help=by_default("Weights from `dell pretrain`.", "the shipped ones")),
    settings,
    registry,
)
budget = together(
    preset,
    click.option("--learn-steps", type=COUNT, help=by_default("Steps for each learn switch.", "the preset's, 100000")),
    click.option("--episodes", type=COUNT, help=by_default("Episodes for each score.", "the preset's, 16")),
)


episode_steps = click.option(
    "--episode-steps", type=COUNT, help=by_default("Cut each episode after this many steps.", "whole episodes")
)


def typed(model: type[Model], given: dict[str, Any]) -> Model:
    """The one place where a command's flags become a typed object."""
    return validate(model, given, click.get_current_context().command_path)
