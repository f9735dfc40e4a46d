"""Flags that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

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


def _settings(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for each in given:
        if "=" not in each:
            raise click.BadParameter(f"write KIND.OPTION=VALUE, such as learner.lr=3e-4, not '{each}'.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in given)}


registry = click.option(
    "--registry", type=PATH, callback=_use_registry, expose_value=False, help="A registry.toml of your own."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")
out = click.option("--out", type=PATH, help="The output folder. By default, one under runs/.")
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
preset = click.option("--preset", default="default", help="The budgets: smoke, default or long.")
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_settings,
    metavar="KIND.OPTION=VALUE",
    help="A component's option.",
)
device = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False), default="auto")
threads = click.option("--threads", type=click.IntRange(1, 1024), help="By default the cores, up to 8.")
allow_overlap = click.option("--allow-overlap", is_flag=True, help="Accept games that pretraining saw.")
method = click.option("--method", help="A named set of components. `dell plugins` lists them.")
machine = together(device, threads)
components = together(
    *(
        click.option(f"--{kind}", help=f"Replaces the method's {kind}.")
        for kind in ("encoder", "mapper", "selector", "learner")
    ),
    click.option("--pretrained", type=PATH, help="Weights from `dell pretrain`, in place of the shipped ones."),
    settings,
    registry,
)
budget = together(
    preset,
    click.option("--learn-steps", type=COUNT, help="Steps for each learn switch."),
    click.option("--episodes", type=COUNT, help="Episodes for each score."),
)


def typed(model: type[Model], given: dict[str, Any]) -> Model:
    """The one place where a command's flags become a typed object."""
    return validate(model, given, click.get_current_context().command_path)
