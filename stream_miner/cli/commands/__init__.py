"""The commands' names, options and help."""

from typing import Annotated

import typer

from stream_miner.cli.commands import feeds, mining, preparing, service

app = typer.Typer(
    help="Finds movement patterns in live GPS feeds and in logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for family in (mining, preparing, feeds, service):
    app.add_typer(family.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("stream-miner"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
