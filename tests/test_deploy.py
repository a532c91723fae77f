"""The deployment files agree with the program. Nothing here runs a container."""

import re
import tomllib

import pytest
import typer
import yaml
from prometheus_client import generate_latest

from stream_miner.cli.commands import app
from stream_miner.kafka.stages.metrics import Metrics
from stream_miner.plan import load_config
from tests.support import ROOT

COMPOSE = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
SETTINGS, DEPLOYMENT, _ = yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text())
POD = DEPLOYMENT["spec"]["template"]["spec"]
COMMANDS = [service["command"] for service in COMPOSE.values() if "command" in service]
COMMANDS += [container["args"] for container in POD["initContainers"] + POD["containers"] if "args" in container]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_containers_command_and_options_exist(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context("it", list(words)).params["config"]


def test_the_configurations_load(monkeypatch):
    assert load_config(ROOT / "deploy" / "stream-miner.toml").worker.host == "127.0.0.1"
    monkeypatch.setenv(POD["containers"][0]["env"][1]["name"], "secret")
    config = load_config(tomllib.loads(SETTINGS["data"]["stream-miner.toml"]))
    assert config.worker.port == POD["containers"][0]["ports"][0]["containerPort"]


def test_compose_publishes_on_loopback_only():
    assert {port.split(":")[0] for service in COMPOSE.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_the_alerts_and_the_manual_name_real_metrics():
    real = set(re.findall(r"# TYPE stream_miner_(\w+)", generate_latest(Metrics(1000).registry).decode()))
    real = {name for name in real if not name.endswith("_created")}
    alerts = re.findall(r"stream_miner_(\w+?)(?:_sum|_count)?\b", (ROOT / "deploy" / "alerts.yaml").read_text())
    assert set(alerts) <= real
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name in real if f"`{name}`" not in manual] == []
