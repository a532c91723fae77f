"""Wrong clocks, silences and lost input, on the real broker and in real time."""

import asyncio
import time

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete

from stream_miner.kafka.client.connections import connected
from tests.kafka.service import messages
from tests.support import T0_MS, apply_events, drive, named, place

LIVE = '[window]\nsize = "6s"\nslide = "1s"\nlateness = "1s"\n[miners.together]\nkind = "convoy"\ntime = "1s"\n'
LIVE += 'min_tiles = 3\nspace = "near:60m"\n'
STEP_MS = 250


def now_ms():
    return round(1000 * time.time())


class Fleet:
    """A convoy of six, two on each partition."""

    def __init__(self, kafka):
        self.kafka, self.start_ms = kafka, now_ms()
        self.sent_ms = self.start_ms

    def fix(self, number, time_ms):
        return f"car-{number}", time_ms, *place((time_ms - self.start_ms) / 20 + 5 * number, 0)

    def drive(self, seconds, ahead_ms=lambda number: 0, stamp_ms=0, partition=lambda number: number % 3):
        """Each vehicle in turn sends all that it has recorded since its last message."""

        async def send():
            async with connected(AIOKafkaProducer, self.kafka.config) as producer:
                for _ in range(round(1000 * seconds / STEP_MS)):
                    await asyncio.sleep((self.sent_ms + STEP_MS - now_ms()) / 1000)
                    times_ms = range(self.sent_ms + STEP_MS, now_ms() + 2, STEP_MS)
                    for number in range(6):
                        for value in messages(self.fix(number, time_ms + ahead_ms(number)) for time_ms in times_ms):
                            where = {"partition": partition(number), "timestamp_ms": now_ms() + stamp_ms}
                            await producer.send(self.kafka.topics.points, value, **where)
                    await producer.flush()
                    self.sent_ms = max(times_ms, default=self.sent_ms)

        asyncio.run(send())


def running(kafka):
    """A worker that has loaded its kernels and reports the convoy."""
    worker = kafka.start("worker")
    kafka.wait_for(worker.is_ready)
    fleet = Fleet(kafka)
    kafka.wait_for(lambda: fleet.drive(1) or (named(kafka.events(), "appeared") and 0 < delay_s(worker) < 4), 120)
    return worker, fleet


def delay_s(worker):
    return max(worker.metric("event_clock_delay_seconds"), default=1e9)


def test_a_producer_with_a_fast_clock_stops_nothing(service):
    kafka = service(LIVE.replace('"6s"', '"1h"'))
    worker, fleet = running(kafka)
    fleet.drive(1, ahead_ms=lambda _: 1_800_000, stamp_ms=1_800_000)
    kafka.send(messages([("fast", now_ms() + 100_000, 45.0, 1.0)]), timestamp_ms=now_ms() + 100_000)
    time.sleep(2)
    assert delay_s(worker) > 0
    kafka.wait_for(lambda: fleet.drive(1) or delay_s(worker) < 4, 30)
    assert delay_s(worker) > 0
    rejections = kafka.values(kafka.topics.rejected)
    assert {rejection["reason"] for rejection in rejections} == {"future"}
    assert sum(slide.get("rejected", {}).get("future", 0) for slide in named(kafka.events(), "slide")) == len(
        rejections
    )
    assert " future (dated after it was received" in kafka.log.read_text()


def test_a_fast_clock_in_a_backlog_makes_nothing_late(service):
    kafka = service('[window]\nsize = "10min"\n[miners.together]\nkind = "convoy"\n')
    fixes = sorted(drive("a", 0, fixes=30) + drive("b", 0, fixes=30), key=lambda row: row[1])
    fast = sorted(drive("c", 1800, 5000, fixes=2) + drive("d", 1800, 5000, fixes=2), key=lambda row: row[1])
    shift_ms = now_ms() // 60_000 * 60_000 - 3_600_000 - T0_MS
    for name, time_ms, lat, lon, *_ in [*fixes[:10], *fast, *fixes[10:]]:
        kafka.send(messages([(name, time_ms + shift_ms, lat, lon)]), partition=0, timestamp_ms=time_ms + shift_ms)
    kafka.start("worker")
    slides = kafka.wait_for(lambda: len(found := named(kafka.events(), "slide")) >= 4 and found, 120)
    assert [slide["points"] for slide in slides[:4]] == [12, 24, 36, 48]


def test_a_gateways_silence_and_backlog_end_no_convoy(service):
    kafka = service(LIVE)
    worker, fleet = running(kafka)
    before = len(kafka.events())
    kafka.wait_for(lambda: named(kafka.events(), "slide")[-1].get("silent_s", 0) >= 8)
    assert worker.get("/healthz")[0] == 200
    kafka.wait_for(lambda: fleet.drive(1) or delay_s(worker) < 4, 60)
    events = kafka.events()
    assert named(events[before:], "appeared", "ended") == []
    assert [convoy["properties"]["member_count"] for convoy in apply_events({}, events).values()] == [6]
    assert kafka.records(kafka.topics.rejected) == []


def test_a_slow_device_alone_on_its_partition_delays_nobody(service):
    kafka = service(LIVE.replace('"6s"', '"5min"'))
    worker = kafka.start("worker")
    kafka.wait_for(worker.is_ready)
    fleet, slow = Fleet(kafka), {"ahead_ms": lambda n: -60_000 * (n == 0), "partition": lambda n: int(n == 0)}
    kafka.wait_for(lambda: fleet.drive(3, **slow) or delay_s(worker) < 5, 50)
    assert kafka.records(kafka.topics.rejected) == []


def test_live_points_move_the_clock_after_a_replay_was_killed(service, fleet):
    kafka = service(LIVE)
    worker, replay = kafka.start("worker"), kafka.start("replay", fleet[1], "--to-kafka", "--speed", 20)
    kafka.wait_for(kafka.events)
    replay.kill()
    live = Fleet(kafka)
    kafka.wait_for(lambda: live.drive(1) or delay_s(worker) < 4, 60)
    assert [convoy["properties"]["member_count"] for convoy in kafka.current().values()] == [6]


def test_a_clock_that_is_stuck_while_points_come_fails_the_health_check(service):
    kafka = service(LIVE + '[worker]\nstall_timeout = "3s"')
    worker, fleet = running(kafka)
    behind = {"ahead_ms": lambda _: -3_600_000}
    kafka.wait_for(lambda: fleet.drive(1, **behind) or worker.get("/healthz")[0] == 503, 30)
    assert "the event clock is stuck" in worker.get("/healthz")[1]
    kafka.wait_for(lambda: fleet.drive(1) or worker.get("/healthz")[0] == 200, 30)


def test_another_producers_open_transaction_holds_nothing_up(service):
    kafka = service(LIVE)
    worker, fleet = running(kafka)

    def others_go_on():
        time.sleep(4)
        kafka.wait_for(lambda: fleet.drive(1, partition=lambda number: number % 2) or delay_s(worker) < 4, 20)

    async def hang():
        async with connected(AIOKafkaProducer, kafka.config, transactional_id=kafka.config.name) as producer:
            await producer.begin_transaction()
            await producer.send_and_wait(kafka.topics.points, b"[]", partition=2)
            await asyncio.to_thread(others_go_on)
            await producer.abort_transaction()

    asyncio.run(hang())


def test_input_that_retention_deletes_before_it_is_read_is_counted_and_told(service):
    kafka = service(LIVE)
    worker, fleet = running(kafka)
    partition = TopicPartition(kafka.topics.points, 0)

    def lose(count):
        kafka.send([b"[]"] * count, partition=0)
        kafka.administer(lambda admin: admin.delete_records({partition: RecordsToDelete(-1)}))

    def told():
        return fleet.drive(0.5) or sum(slide.get("lost", 0) for slide in named(kafka.events(), "slide"))

    time.sleep(1)
    worker.terminate()
    worker.wait(30)
    lose(70)
    worker = kafka.start("worker")
    assert kafka.wait_for(told, 60) == 70
    assert worker.metric("lost_total") == [70]
    assert "retention deleted 70 unread messages" in kafka.log.read_text()

    kafka.wait_for(lambda: not any(worker.metric("lag_records", topic=partition.topic)))
    with worker.paused():
        time.sleep(0.3)  # for the fetch that is under way to come back empty
        lose(30)
    assert kafka.wait_for(lambda: (lost := told()) > 70 and lost, 60) == 100
