"""The `dell` command. Commands import the library when they run, so that `--help` does not wait for torch."""

import logging
import signal
import sys
from typing import Any

import click

from dellcli.cli import agent, bench, dataset, evaluate, listing, plugins, pretrain, report, rerun
from dellcli.cli.flags import registry
from dellcli.cli.repeats import refuse_repeats
from dellcli.errors import DellError
from dellcli.registry.versions import version_of


class Stderr(logging.Handler):
    """Finds stderr anew each time, as a progress bar swaps it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


class Dell(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # which is the shell's completion
            refuse_repeats(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("dellcli"), Stderr()
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        # So that a termination cleans up as an interrupt does.
        before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DellError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is saved: repeat the same command to go on.", err=True)
            ctx.exit(130)
        finally:
            logger.removeHandler(handler)
            signal.signal(signal.SIGTERM, before)


@click.group(
    cls=Dell, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True}
)
@click.version_option(version_of("dellcli"))
@registry
def main() -> None:
    """DeLL: deployable lifelong reinforcement learning on Atari. Start with `dell bench`.

    \b
    Example:
      dell bench --preset smoke
    """


for command in (
    *(bench.bench, bench.sweep, pretrain.pretrain, dataset.dataset, evaluate.calibrate, evaluate.evaluate),
    *(agent.agent, report.report, rerun.rerun, listing.games, plugins.plugins),
):
    main.add_command(command)
