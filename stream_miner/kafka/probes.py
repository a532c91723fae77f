"""A worker's HTTP endpoints: `/healthz`, `/readyz` and `/metrics`."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from stream_miner.config.service import WorkerSettings
from stream_miner.sockets import listen

DEFAULT_PORT = 9464

type Check = Callable[[], str | None]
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
    listener = listen(settings.host, settings.port, DEFAULT_PORT, "`worker.host` and `worker.port`")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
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
