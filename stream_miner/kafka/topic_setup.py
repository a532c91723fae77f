"""`topics create`: makes the topics fit the configuration."""

from stream_miner.config import Config
from stream_miner.kafka.client.topics import Topics, add_mining_partitions, create_topics, existing_topics


async def set_up_topics(config: Config) -> dict[str, str]:
    """Says what became of each."""
    topics = Topics.of(config)
    outcomes = {name: "created" if is_new else "exists" for name, is_new in (await create_topics(config)).items()}
    if topics.placement in await existing_topics(config):
        from stream_miner.kafka.state.upgrade import upgrade  # with numba

        await upgrade(config)
        outcomes |= {topics.checkpoints: "upgraded", topics.placement: "deleted"}
    if await add_mining_partitions(config, config.kafka.mining_partitions):
        outcomes[topics.lanes] = f"now has {config.kafka.mining_partitions} partitions"
    return outcomes
