"""After the image's warm-up, a worker finds every kernel compiled."""

import subprocess
import sys

from deploy.warm_up import MINERS
from stream_miner.config.notation import as_toml
from stream_miner.simulate import Scenario, simulate
from stream_miner.write.formats import write_events
from stream_miner.write.logs import text_table
from tests.kafka.service import Process
from tests.support import ROOT, named

# A kernel gains a signature when it is compiled or loaded, so this holds whether or not the cache is full already.
WARMED_WORKER = """
import atexit, sys
from numba.core.dispatcher import Dispatcher
from deploy.warm_up import warm_up
from stream_miner.cli import main

def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("stream_miner.")]
    return {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}

def signatures():
    return {(kernel.__module__, kernel.__name__, types) for kernel in kernels() for types in kernel.signatures}

warm_up()
warm = signatures()
reached = {kernel for kernel in kernels() if kernel.signatures}
functions = [kernel.py_func for kernel in reached]
for function in functions:  # a kernel is compiled with each one that calls it
    for value in map(function.__globals__.get, function.__code__.co_names):
        reached |= {value} if isinstance(value, Dispatcher) else set()
        inner = getattr(value, "py_func", value)
        if hasattr(inner, "__globals__") and inner not in functions:
            functions.append(inner)
unreached = lambda: [k.__name__ for k in kernels() - reached if ".simulate." not in k.__module__]
atexit.register(lambda: print("new:", list(signatures() - warm), "unreached:", unreached()))
main()
"""


def test_the_image_runs_the_warm_up():
    assert "RUN python /opt/stream-miner/deploy/warm_up.py" in (ROOT / "deploy" / "Dockerfile").read_text()
    assert "!deploy/warm_up.py" in (ROOT / "deploy" / "Dockerfile.dockerignore").read_text()


def test_a_worker_restores_decodes_and_mines_with_only_the_warm_ups_kernels(service, tmp_path):
    fleet = simulate(Scenario(vehicles=50, duration_ms=1_800_000, operators=3, seed=2))
    write_events([place.feature() for place in fleet.places], tmp_path / "places.geojson")
    write_events(fleet.truth.features(), tmp_path / "truth.geojson")
    layers = {name: {"path": f"{name}.geojson"} for name in ("places", "truth")}
    tables = {"window": {"size": "10min", "slide": "2min"}, "layers": layers}
    kafka = service(as_toml({**tables, "miners": MINERS}))
    messages = text_table(fleet.points).write_ndjson().encode().splitlines()

    def mine(messages, slides):
        kafka.send(messages, partition=0)
        kafka.wait_for(lambda: len({event["window_end"] for event in named(kafka.events(), "slide")}) >= slides)
        kafka.workers[-1].terminate()
        return kafka.workers[-1].communicate(timeout=60)[0]

    kafka.start("worker")
    mine(messages[: 2 * len(messages) // 3], 9)
    with kafka.log.open("ab") as log:
        command = [sys.executable, "-c", WARMED_WORKER, "worker", "--config", kafka.file]
        kafka.workers.append(Process(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=log, text=True))
    assert mine(messages[2 * len(messages) // 3 :], 13) == "new: [] unreached: []\n"
    assert "restored the window" in kafka.log.read_text()
