"""The commands, a module for each. One imports the rest of the product only as it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from stream_miner.cli.commands import (
    demo,
    feed,
    inspect,
    map,
    mine,
    query,
    replay,
    simulate,
    subscribe,
    topics,
    trips,
    worker,
)

app = typer.Typer(
    help="Finds movement patterns in live GPS feeds and in logs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(mine.mine)
app.command()(replay.replay)
app.command()(trips.trips)
app.command("map")(map.show_map)
app.command()(query.query)
app.command()(inspect.inspect)
app.command()(simulate.simulate)
# Left to itself, the parser would print an extra argument, which is the key of a header that lacks its quotes.
app.command(context_settings={"allow_extra_args": True})(feed.feed)
app.command()(worker.worker)
app.command()(subscribe.subscribe)
app.add_typer(topics.commands, name="topics")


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
