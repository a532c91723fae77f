"""`stream-miner worker`."""

import sys

from stream_miner.cli.console import compile_notice
from stream_miner.cli.options import ConfigFile
from stream_miner.errors import InputError, ServiceError


def worker(config: ConfigFile = None) -> None:
    """Run the Faust worker until it is stopped."""
    from stream_miner.cli.broker import log, run_kafka, start_log
    from stream_miner.kafka.worker import run_worker
    from stream_miner.plan import load_config

    plan = load_config(config)
    start_log(plan.worker.log_format)
    try:
        with compile_notice(tell=log.info):
            run_kafka(run_worker(plan))
    except Exception as error:
        is_ours = isinstance(error, InputError | ServiceError)
        log.error("%s", error, exc_info=not is_ours)
        sys.exit(2 if isinstance(error, InputError) else 1)
    log.info("the worker has stopped")
