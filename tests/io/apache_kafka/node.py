"""One Apache Kafka node in KRaft mode, on loopback.

It has a plain listener, on which anything is allowed, and one with TLS and SCRAM, whose user has
only the rights that a test grants.
"""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

USER, PASSWORD = "clusterer", "made-up-for-the-test"
JAVA = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{plain},SASL_SSL://{secure},CONTROLLER://{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false

ssl.keystore.type=PKCS12
ssl.keystore.location=broker.p12
ssl.keystore.password={password}
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
  org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS

offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=4194304
"""


class Node(NamedTuple):
    plain: str
    secure: str
    certificate: str


@contextmanager
def running(jars, folder):
    """Start a node from the folder of `jars`, with its files in `folder`, and stop it after."""
    plain, secure, controller = _free_addresses(3)
    settings = SETTINGS.format(plain=plain, secure=secure, controller=controller, password=PASSWORD)
    (folder / "server.properties").write_text(settings)
    java = [*JAVA, "-cp", f"{jars}/*"]
    keytool = f"keytool -keystore broker.p12 -storepass {PASSWORD} -alias broker"
    for command in (
        f"{keytool} -genkeypair -keyalg EC -dname CN=test -ext san=ip:127.0.0.1".split(),
        f"{keytool} -exportcert -rfc -file broker.pem".split(),
        [
            *java,
            *f"kafka.tools.StorageTool format -c server.properties -t {'l3m' * 7}A".split(),
            f"--add-scram=SCRAM-SHA-512=[name={USER},password={PASSWORD}]",
        ],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
    log = folder / "broker.log"
    with log.open("wb") as output:
        command = [*java, "kafka.Kafka", "server.properties"]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 180
        while b"Kafka Server started" not in log.read_bytes():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.2)
        yield Node(plain, secure, str(folder / "broker.pem"))
    finally:
        process.kill()
        process.wait()


def _free_addresses(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in held]
