"""A real Apache Kafka broker on loopback, for `make kafka`, the tests and the benchmarks.

Maven fetches Kafka's own jars once, into `.kafka/`. Run this file to keep a broker on port 9092.
"""

import base64
import hashlib
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
HOME = Path(__file__).parents[2] / ".kafka"
_START_TIMEOUT_S = 90


def missing_tools() -> str | None:
    """What to install, if anything."""
    if _version_of("java") >= (25,) and _version_of("mvn") >= (3, 10):
        return None
    return "a local Kafka needs Java 25 and Maven 3.10, or later, as `java` and `mvn`"


def _version_of(program: str) -> tuple[int, ...]:
    """Empty if it is absent."""
    if not shutil.which(program):
        return ()
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r" (\d+(?:\.\d+)*)", said)
    return tuple(map(int, found[1].split("."))) if found else ()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _jars() -> Path:
    folder = HOME / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_suffix(".part")
        fetch = ["mvn", "-q", "-B", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(fetch, check=True, stdout=sys.stderr)
        partial.rename(folder)
    return folder


class Broker:
    """One KRaft node. Its data stays in `folder` from one `start` to the next."""

    def __init__(
        self, folder: Path, port: int | None = None, settings: dict[str, str] | None = None, users: tuple[str, ...] = ()
    ) -> None:
        """`{address}` and `{controller}` in a setting are filled in. `users` are as `--add-scram` takes them."""
        self._users = [word for user in users for word in ("--add-scram", user)]
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = folder / "broker.log"
        self._folder = folder
        controller = f"127.0.0.1:{free_port()}"
        self._settings = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": (folder / "data").as_posix(),
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": "0",
            "offsets.topic.num.partitions": "1",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            **{
                key: value.format(address=self.address, controller=controller)
                for key, value in (settings or {}).items()
            },
        }

    def start(self) -> None:
        if self._listening():
            raise RuntimeError(f"something already listens on {self.address}")
        self._folder.mkdir(parents=True, exist_ok=True)
        properties = self._folder / "server.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in self._settings.items()))
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{_jars()}/*"]
        with self.log.open("ab") as log:
            if not (self._folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
                command = [*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", properties, *self._users]
                subprocess.run(command, check=True, stdout=log, stderr=log)
            started_at = self.log.stat().st_size
            self.process = subprocess.Popen([*java, "kafka.Kafka", properties], stdout=log, stderr=log)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while b"Kafka Server started" not in self.log.read_bytes()[started_at:]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Kafka did not start; see {self.log}")
            time.sleep(0.2)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Broker:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def main() -> None:
    if advice := missing_tools():
        sys.exit(advice)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(HOME / "local", 9092) as broker:
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it; delete .kafka/local to empty it.", flush=True)
            sys.exit(broker.process.wait())
    except RuntimeError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
