"""A worker's HTTP endpoints: `/healthz`, `/readyz` and `/metrics`."""

import errno
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from stream_miner.config.service import WorkerSettings
from stream_miner.errors import ServiceError

DEFAULT_PORT = 9464

Check = Callable[[], str | None]
"""Says what is wrong, if anything."""

log = logging.getLogger("stream_miner.worker")


@asynccontextmanager
async def serving_probes(
    settings: WorkerSettings, health: Check, readiness: Check, registry: CollectorRegistry
) -> AsyncIterator[None]:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", _probe(health)), web.get("/readyz", _probe(readiness)), web.get("/metrics", metrics)]
    )
    runner, listener = web.AppRunner(app, access_log=None, shutdown_timeout=1), _listen(settings)
    await runner.setup()
    try:
        site = web.SockSite(runner, listener)
        await site.start()
        log.info("health and metrics are at %s", site.name)
        yield
    finally:
        await runner.cleanup()


def _probe(check: Check) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(_: web.Request) -> web.Response:
        problem = check()
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    return answer


def _listen(settings: WorkerSettings) -> socket.socket:
    """With no `port` set, a second worker on the machine takes any free one."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server(
            (settings.host, DEFAULT_PORT if settings.port is None else settings.port), family=family
        )
    except OSError as error:
        if settings.port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((settings.host, 0), family=family)
        raise ServiceError(f"cannot listen where `worker.host` and `worker.port` say: {error}") from None
