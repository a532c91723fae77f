"""TLS, SASL and rights, on a real broker that accepts nothing else."""

import re
import subprocess

import pytest
from confluent_kafka.admin import AclBinding, AdminClient, NewTopic

from deploy.kafka.broker import Broker, free_port
from stream_miner.errors import InputError
from stream_miner.plan import load_config
from tests.kafka.service import Service
from tests.support import PAPER, ROOT, named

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
    client = ["-subj", "/CN=worker", "-keyout", folder / "client.key", "-out", folder / "client.pem"]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *client], check=True, capture_output=True
    )
    (folder / "trusted.pem").write_text((folder / "ca.pem").read_text() + (folder / "client.pem").read_text())
    mutual = f"127.0.0.1:{free_port()}"
    modules, jaas = "org.apache.kafka.common.security", "listener.name.sasl_ssl.{}.sasl.jaas.config"
    settings = {
        "listeners": f"SASL_SSL://{{address}},SSL://{mutual},CONTROLLER://{{controller}}",
        "listener.name.ssl.ssl.client.auth": "required",
        "inter.broker.listener.name": "SASL_SSL",
        "listener.security.protocol.map": "SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        jaas.format("plain"): f'{modules}.plain.PlainLoginModule required username="miner" password="{PASSWORD}" '
        f'user_miner="{PASSWORD}" user_limited="{PASSWORD}";',
        jaas.format("scram-sha-512"): f"{modules}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:miner;User:CN=worker;User:ANONYMOUS",
        "ssl.keystore.location": (folder / "broker.p12").as_posix(),
        "ssl.keystore.password": "broker-store",
        "ssl.truststore.location": (folder / "trusted.pem").as_posix(),
        "ssl.truststore.type": "PEM",
    }
    with Broker(folder, settings=settings, users=(f"SCRAM-SHA-512=[name=miner,password={PASSWORD}]",)) as broker:
        yield broker.address, folder, mutual


def service_of(secured, mechanism):
    address, folder, _ = secured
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


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_password_from_a_file_may_end_as_the_file_does(secured, line_end, monkeypatch):
    monkeypatch.setenv("STREAM_MINER_KAFKA__PASSWORD", PASSWORD + line_end)
    assert service_of(secured, "SCRAM-SHA-512").config.kafka.password.get_secret_value() == PASSWORD


def grant(secured, rights, existing_topic):
    address, folder, _ = secured
    login = {"sasl.mechanism": "PLAIN", "sasl.username": "miner", "sasl.password": PASSWORD}
    tls = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(folder / "ca.pem")}
    admin = AdminClient({"bootstrap.servers": address, **login, **tls})
    bindings = [
        AclBinding(
            kind, name.rstrip("*"), "PREFIXED" if "*" in name else "LITERAL", "User:limited", "*", right, "ALLOW"
        )
        for kind, name, operations in rights
        for right in operations.replace("DescribeConfigs", "Describe_Configs").split()
    ]
    for done in admin.create_acls(bindings).values():
        done.result(30)
    admin.create_topics([NewTopic(existing_topic)])[existing_topic].result(30)


def test_the_rights_that_the_deployment_lists_are_enough(secured, fleet):
    address, folder, _ = secured
    manifest = (ROOT / "deploy" / "kubernetes.yaml").read_text()
    listed = re.findall(r"^#   (topic|group|transactional_id) +(\S+) +(.+)", manifest, re.MULTILINE)
    grant(secured, [*listed, ("topic", "theirs", "Read")], existing_topic="theirs")
    keys = f'tls = true\nca_file = "ca.pem"\nsasl_mechanism = "PLAIN"\nusername = "limited"\npassword = "{PASSWORD}"'
    tables = '[window]\nsize = "20min"\nslide = "5min"\n[miners.convoys]\nkind = "convoy"\n'
    sources = '[sources.ours]\n[sources.theirs]\ntopic = "theirs"\n'
    kafka = Service("fleet", address, tables + sources, folder, f'idle_timeout = "1s"\n{keys}')
    checked = kafka.run("topics", "check")
    assert (checked.returncode, checked.stdout.count(": ok")) == (0, 8)
    assert "theirs: warning: it may be compacted" in checked.stdout
    kafka.configure(tables)
    try:
        worker = kafka.start("worker")
        assert kafka.run("replay", fleet[1], "--to-kafka", "--speed", 600).returncode == 0
        for topic in (kafka.topics.panes, kafka.topics.lanes, kafka.topics.slides):
            kafka.wait_for(lambda topic=topic: (records := kafka.records(topic)) and records[0].offset > 0, 60)
        assert kafka.run("subscribe", "--no-follow").returncode == 0
        assert worker.poll() is None
    finally:
        kafka.stop()
    assert "uthoriz" not in kafka.log.read_text()


def test_a_broker_that_nobody_vouches_for_is_refused(secured):
    kafka = service_of(secured, "PLAIN")
    kafka.file.write_text(kafka.file.read_text().replace('ca_file = "ca.pem"', ""))
    result = kafka.run("subscribe", "--no-follow")
    assert (result.returncode, "TLS" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_a_client_certificate_is_presented(secured):
    _, folder, mutual = secured
    keys = 'cert_file = "client.pem"\nkey_file = "client.key"'
    kafka = Service("mutual", mutual, f'tls = true\nca_file = "ca.pem"\n{keys}', folder)
    assert kafka.run("topics", "check").returncode == 0
    kafka.file.write_text(kafka.file.read_text().replace(keys, ""))
    result = kafka.run("topics", "check")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)


def test_a_plain_password_is_never_sent_in_the_clear():
    with pytest.raises(InputError, match="tls = true") as caught:
        load_config({"kafka": {"sasl_mechanism": "PLAIN", "username": "miner", "password": PASSWORD}})
    assert PASSWORD not in str(caught.value)
