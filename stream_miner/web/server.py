"""Serves a board: the page, its messages as server-sent events, and the pause button.

The server has a thread of its own, so that the page stays alive while the main thread mines or compiles.
"""

import asyncio
import ipaddress
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_miner.sockets import listen
from stream_miner.web.board import Board, Cursor
from stream_miner.web.hosts import allowed_names, is_allowed
from stream_miner.web.page import Basemap, build_page

DEFAULT_PORT = 8750
STALLED_S = 60.0
"""A browser that takes nothing for this long is dropped. It reconnects when it wakes."""
_POLL_S, _KEEP_ALIVE_S = 0.05, 10.0
_UNKNOWN_HOST = (
    "This map answers only to IP addresses, localhost and the names that it was given. "
    "To use another name, start it with --allow-host NAME.\n"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "strict-origin",  # tile servers ask for one
}


class Site(NamedTuple):
    url: str
    private: bool
    """Whether only this machine can reach it."""


@contextmanager
def serve(
    board: Board, host: str, port: int | None, basemap: Basemap, allowed_hosts: Iterable[str] = ()
) -> Iterator[Site]:
    """With no `port` it takes the default one, or any if that is in use."""
    names = allowed_names(host, allowed_hosts)
    with listen(host, port, DEFAULT_PORT, "--host and --port") as listener:
        address, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(address)
        app = _application(board, basemap, names)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="map", daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(_start(runner, listener), loop).result()
            name = "localhost" if bound.is_unspecified else f"[{address}]" if bound.version == 6 else address
            yield Site(f"http://{name}:{port}/", bound.is_loopback)
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


async def _start(runner: web.AppRunner, listener: socket.socket) -> None:
    await runner.setup()
    await web.SockSite(runner, listener).start()


def _application(board: Board, basemap: Basemap, names: set[str]) -> web.Application:
    page = build_page(board.title, basemap)

    @web.middleware
    async def own_pages_only(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_allowed(request.host, names):
            raise web.HTTPForbidden(text=_UNKNOWN_HOST)
        if request.headers.get("Origin") not in (None, f"http://{request.host}", f"https://{request.host}"):
            raise web.HTTPForbidden(text="This map answers only to its own page.\n")
        return await handler(request)

    async def index(_: web.Request) -> web.Response:
        headers = {**_HEADERS, "Content-Security-Policy": f"{page.policy}; frame-ancestors 'none'"}
        return web.Response(body=page.html, content_type="text/html", charset="utf-8", headers=headers)

    async def messages(request: web.Request) -> web.StreamResponse:
        headers = {**_HEADERS, "Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        with suppress(ConnectionError, TimeoutError):
            await _stream(board, response)
        if request.transport:
            request.transport.abort()  # to close it would wait for a stalled browser to read the rest
        return response

    async def pause(request: web.Request) -> web.Response:
        if board.mode != "replay":
            raise web.HTTPConflict(text="Only a replay can be paused.\n")
        board.pause(request.path == "/pause")
        return web.Response(status=204)

    app = web.Application(middlewares=[own_pages_only])
    app.add_routes([web.get("/", index), web.get("/messages", messages, allow_head=False)])
    app.add_routes([web.post("/pause", pause), web.post("/resume", pause)])
    return app


async def _stream(board: Board, response: web.StreamResponse) -> None:
    async def send(piece: bytes) -> None:
        async with asyncio.timeout(STALLED_S):
            await response.write(piece)

    cursor, quiet_since_s = Cursor(), time.monotonic()
    await send(b"retry: 1000\n\n")
    while True:
        for message in board.news(cursor):
            await send(b"data: ")
            for piece in message:
                await send(piece)
            await send(b"\n\n")
        if time.monotonic() > quiet_since_s + _KEEP_ALIVE_S:  # or a proxy would close a quiet connection
            await send(b":\n\n")
            quiet_since_s = time.monotonic()
        await asyncio.sleep(_POLL_S)
