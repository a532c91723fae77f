"""TLS and SASL, on a real broker that accepts nothing else."""

import subprocess

import pytest

from deploy.kafka.broker import Broker
from stream_miner.config import load_config
from stream_miner.errors import InputError
from tests.kafka.service import Service
from tests.support import PAPER, named

PASSWORD = "not-to-be-logged"


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    store = ["-keystore", folder / "broker.p12", "-storepass", "broker-store", "-alias", "broker"]
    subject = ["-keyalg", "RSA", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
    subprocess.run(["keytool", "-genkeypair", *subject, *store], check=True, capture_output=True)
    subprocess.run(
        ["keytool", "-exportcert", "-rfc", "-file", folder / "ca.pem", *store], check=True, capture_output=True
    )
    modules, jaas = "org.apache.kafka.common.security", "listener.name.sasl_ssl.{}.sasl.jaas.config"
    settings = {
        "listeners": "SASL_SSL://{address},CONTROLLER://{controller}",
        "inter.broker.listener.name": "SASL_SSL",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        jaas.format("plain"): f'{modules}.plain.PlainLoginModule required username="miner" password="{PASSWORD}" '
        f'user_miner="{PASSWORD}";',
        jaas.format("scram-sha-512"): f"{modules}.scram.ScramLoginModule required;",
        "ssl.keystore.location": (folder / "broker.p12").as_posix(),
        "ssl.keystore.password": "broker-store",
        "ssl.truststore.location": (folder / "ca.pem").as_posix(),
        "ssl.truststore.type": "PEM",
    }
    with Broker(folder, settings=settings, users=(f"SCRAM-SHA-512=[name=miner,password={PASSWORD}]",)) as broker:
        yield broker.address, folder


def service_of(secured, mechanism):
    address, folder = secured
    keys = (
        f'tls = true\nca_file = "ca.pem"\nsasl_mechanism = "{mechanism}"\nusername = "miner"\npassword = "{PASSWORD}"'
    )
    return Service(mechanism.lower(), address, keys, folder)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_every_command_connects(secured, mechanism):
    kafka = service_of(secured, mechanism)
    try:
        kafka.start("worker")
        assert kafka.run("replay", PAPER, "--to-kafka").returncode == 0
        kafka.wait_for(lambda: len(named(kafka.events(), "slide")) == 2)
        assert kafka.run("subscribe", "--from-beginning", "--no-follow").stdout.count('"event":"slide"') == 2
    finally:
        kafka.stop()
    assert PASSWORD not in kafka.log.read_text() + repr(kafka.config)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_one_line_without_it(secured, mechanism, monkeypatch):
    kafka = service_of(secured, mechanism)
    monkeypatch.setenv("STREAM_MINER_KAFKA__PASSWORD", "a-wrong-secret")
    result = kafka.run("topics", "create")
    assert (result.returncode, result.stderr.count("\n"), "a-wrong-secret" in result.stderr) == (1, 1, False)


def test_a_broker_that_nobody_vouches_for_is_refused(secured):
    kafka = service_of(secured, "PLAIN")
    kafka.file.write_text(kafka.file.read_text().replace('ca_file = "ca.pem"', ""))
    result = kafka.run("subscribe", "--no-follow")
    assert (result.returncode, "TLS" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_a_plain_password_is_never_sent_in_the_clear():
    with pytest.raises(InputError, match="tls = true") as caught:
        load_config({"kafka": {"sasl_mechanism": "PLAIN", "username": "miner", "password": PASSWORD}})
    assert PASSWORD not in str(caught.value)
