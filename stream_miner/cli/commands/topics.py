"""`stream-miner topics`."""

import typer

from stream_miner.cli.options import ConfigFile
from stream_miner.errors import InputError

commands = typer.Typer(help="Manage the Kafka topics.", no_args_is_help=True)


@commands.command()
def create(config: ConfigFile = None) -> None:
    """Create the topics that are missing."""
    from stream_miner.cli.broker import run_kafka
    from stream_miner.kafka.topic_setup import set_up_topics
    from stream_miner.settings import read_settings

    for name, outcome in run_kafka(set_up_topics(read_settings(config))).items():
        print(f"{name}: {outcome}")


@commands.command()
def check(config: ConfigFile = None) -> None:
    """Check the topics' settings against the configuration."""
    from stream_miner.cli.broker import run_kafka
    from stream_miner.kafka.client.topic_check import check_topics
    from stream_miner.kafka.client.topics import wanted_topics
    from stream_miner.settings import read_settings

    settings = read_settings(config)
    problems = run_kafka(check_topics(settings))
    for name in wanted_topics(settings):
        own = [f"{'error' if fatal else 'warning'}: it {text}" for topic, text, fatal in problems if topic == name]
        print("\n".join(f"{name}: {line}" for line in own or ["ok"]))
    if any(problem.fatal for problem in problems):
        raise InputError("a worker would refuse these topics")
