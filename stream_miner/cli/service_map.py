"""The map of a running service."""

import asyncio
from collections.abc import AsyncIterator, Callable

from stream_miner.kafka.monitor import watch_points, watch_status
from stream_miner.kafka.subscriber import subscribe
from stream_miner.model.events import Event
from stream_miner.model.points import Points
from stream_miner.plan import Plan
from stream_miner.web.board import Board

TICK_S = 1.0


def live_board(title: str, config: Plan, note: str) -> Board:
    board = Board(title, "live")
    board.configure(config)
    board.report(note=note)
    return board


async def follow_topics(config: Plan, board: Board, go_on: Callable[[], bool]) -> None:
    """Moves what the topics bring onto the board once a tick, so that a backlog makes few steps."""
    events: list[Event] = []
    points: list[Points] = []

    async def drain[T](source: AsyncIterator[T], take: Callable[[T], None]) -> None:
        async for item in source:
            take(item)

    readers = [
        asyncio.create_task(drain(subscribe(config), events.extend)),
        asyncio.create_task(drain(watch_points(config), points.append)),
        asyncio.create_task(drain(watch_status(config), lambda status: board.report(**status))),
    ]
    try:
        while go_on():
            for failed in (await asyncio.wait(readers, timeout=TICK_S, return_when=asyncio.FIRST_EXCEPTION))[0]:
                failed.result()
            board.show(events)
            board.move(Points.join(points))
            events.clear()
            points.clear()
    finally:
        for reader in readers:
            reader.cancel()
        await asyncio.wait(readers)
