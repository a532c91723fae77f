"""A seeded run of faults against a replay, checked against the replay with no broker.

`python -m tests.kafka.faults [FAULTS [SEED]]` runs a long one.
"""

import asyncio
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

from deploy.kafka.broker import Broker
from stream_miner.engine.logs import WholeLog, replay_points
from stream_miner.kafka.publisher import publish_log
from tests.kafka.service import Service, in_order, write_fleet
from tests.support import apply_events

MINERS = """
[window]
size = "20min"
[miners.busy]
kind = "route"
min_support = 4
[miners.by-operator]
kind = "route"
min_support = 2
split_by = "operator"
[miners.together]
kind = "convoy"
[miners.flows]
kind = "flow"
space = "h3:8"
min_members = 4
[miners.crossings]
kind = "sequence"
places = "h3:7"
visit = "pass"
"""
FAULTS = ("kill", "pause", "join", "leave", "kill", "broker")
_MINUTES_A_FAULT = 25
_BATCHES_A_FAULT = 25


class FaultRun:
    """Each fault strikes while its own share of the log is being published and mined."""

    def __init__(self, kafka, broker, faults, seed):
        self.kafka, self.broker, self.random = kafka, broker, random.Random(seed)
        self.plan = [fault for _ in range(faults) for fault in self.random.sample(FAULTS, len(FAULTS))][:faults]
        minutes = _MINUTES_A_FAULT * (faults + 1)
        self.points = write_fleet(
            kafka.file.with_suffix(".csv"), trips=3 * minutes, duration_ms=60_000 * minutes, seed=seed
        )
        self.credit = threading.Semaphore(0)
        self.workers = []

    def run(self):
        slides = list(replay_points(self.points, self.kafka.config))
        expected = in_order([event for slide in slides for event in slide.events])
        log = WholeLog(self.points)
        log.batches = self._batches
        publishing = publish_log(log, self.kafka.config, None, lambda _: None)
        publisher = threading.Thread(target=asyncio.run, args=(publishing,), daemon=True)
        publisher.start()
        self._join()
        for fault in self.plan:
            assert publisher.is_alive()
            self._settle()
            self.credit.release(_BATCHES_A_FAULT)
            time.sleep(self.random.uniform(0.2, 2))
            getattr(self, f"_{fault}")()
        self.credit.release(2 * _BATCHES_A_FAULT)
        publisher.join(60)
        self.kafka.wait_for(lambda: self._supervise() and len(self.kafka.events()) >= len(expected))
        time.sleep(1)  # long enough for an event too many
        found = in_order(self.kafka.events())
        assert found == expected
        assert self.kafka.current() == apply_events({}, found) != {}
        rejected = sum(rejection["count"] for rejection in self.kafka.values(self.kafka.topics.rejected))
        assert rejected == sum(len(slide.reasons) for slide in slides)
        return len(found)

    def _batches(self):
        for rows in np.array_split(np.arange(len(self.points)), _BATCHES_A_FAULT * (len(self.plan) + 1)):
            self.credit.acquire()
            time.sleep(0.08)
            yield self.points[rows]

    def _supervise(self):
        """A fenced worker exits, and is started again."""
        for worker in [worker for worker in self.workers if worker.poll() is not None]:
            self.workers.remove(worker)
            self._join()
        return True

    def _settle(self):
        """Usually until some worker is at work, and sometimes not, so that faults also strike a recovery."""
        if self.random.random() < 0.8:
            self.kafka.wait_for(lambda: self._supervise() and any(worker.is_ready() for worker in self.workers))

    def _join(self):
        self.workers.append(self.kafka.start("worker"))
        if len(self.workers) > 3:
            self._leave()

    def _leave(self):
        if len(self.workers) == 1:
            self._join()
        worker = self.workers.pop(self.random.randrange(len(self.workers) - 1))
        worker.terminate()
        worker.wait(60)

    def _kill(self):
        worker = self.random.choice(self.workers)
        worker.kill()
        worker.wait()
        self._supervise()

    def _pause(self):
        worker = self.random.choice(self.workers)
        if len(self.workers) == 1:
            self._join()
        worker.send_signal(signal.SIGSTOP)
        time.sleep(self.kafka.config.kafka.session_timeout_ms / 1000 + self.random.uniform(2, 5))
        worker.send_signal(signal.SIGCONT)

    def _broker(self):
        if self.random.random() < 0.5:
            self.broker.process.kill()
        self.broker.stop()
        self.broker.start()


def main(faults=54, seed=1):
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        kafka = Service("faults", broker.address, MINERS, Path(folder))
        try:
            run = FaultRun(kafka, broker, faults, seed)
            events = run.run()
        finally:
            kafka.stop()
            print(kafka.log.read_text(), file=sys.stderr)
    print(f"{events:,} events of {len(run.points):,} points are as in the replay, after {dict(Counter(run.plan))}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
