"""The commands that bring live feeds in."""

from typing import Annotated

import typer

from stream_miner.cli.commands.options import ConfigFile
from stream_miner.errors import InputError

URL_VARIABLE, HEADERS_VARIABLE = "STREAM_MINER_FEED_URL", "STREAM_MINER_FEED_HEADERS"
_HEADER_HELP = f"Send this header. Repeat it, or put one on each line of ${HEADERS_VARIABLE}, which `ps` does not show."

commands = typer.Typer()


# Left to itself, the parser would print an extra argument, which is the key of a header that lacks its quotes.
@commands.command(context_settings={"allow_extra_args": True})
def feed(
    context: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL", envvar=URL_VARIABLE, help="A feed of vehicle positions.")],
    config: ConfigFile = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="'NAME: VALUE'", help=_HEADER_HELP)
    ] = None,
    interval: Annotated[str, typer.Option(metavar="DURATION", help="From one poll to the next.")] = "15s",
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Publish to this source's topic.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Poll once and stop.")] = False,
) -> None:
    """Poll a GTFS-realtime feed into the points topic until it is stopped."""
    if context.args:
        raise InputError("feed takes one URL; put quotes round it, and round each --header 'Name: value'")
    from stream_miner.cli import feeding

    feeding.feed(url, config, source, header or [], interval, once)
