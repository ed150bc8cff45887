"""Real servers for tests: `snellen up`, or RabbitMQ, Postgres and a process per role."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from snellen.app import postgres, programs
from snellen.client import Client
from snellen.runtime.settings import ROLES

SNELLEN = str(Path(sys.executable).with_name("snellen"))


# Below the range from which the kernel picks, and apart for each pytest worker, so that nothing else takes
# a port between its choice and its use.
_PORTS = itertools.count(20_000 + os.getpid() % 20 * 500)


def free_ports(count):
    return list(itertools.islice(filter(_is_free, _PORTS), count))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def wait_until(condition, what, seconds=90):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, f"gave up waiting until {what}"
        time.sleep(0.05)
    return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def environment(**settings):
    """This process's, with only these of Snellen's settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SNELLEN_")}
    return kept | {f"SNELLEN_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """A program in a group of its own, with its output in a file."""

    def __init__(self, command, env, log):
        self.command, self.env, self.log = list(map(str, command)), env, log
        self.start()

    def start(self):
        with self.log.open("ab") as out:
            self.popen = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    def wait_until(self, condition, what, seconds=90):
        def holds():
            assert self.popen.poll() is None, f"{self.command} ended:\n{self.log.read_text()[-3000:]}"
            return condition()

        return wait_until(holds, what, seconds)

    def wait_for_port(self, port):
        self.wait_until(lambda: listens(port), f"{self.command} listens")

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        """Returns its exit code."""
        self.signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(40)
        self.kill()
        return self.popen.returncode


@contextmanager
def up(home, **settings):
    """Gives the ports of gRPC and HTTP."""
    grpc, http = free_ports(2)
    env = environment(home=home, gateway_address=f"127.0.0.1:{grpc}", http_port=http, **settings)
    process = Process([SNELLEN, "up"], env, home.with_suffix(".log"))
    try:
        process.wait_until(lambda: "Snellen is up" in process.log.read_text(), "snellen is up")
        yield grpc, http
    finally:
        code = process.stop()
    assert code == 0, process.log.read_text()


def _rabbitmq_folders():
    """The machine's, else conda-forge's. Debian's wrapper on the PATH would switch to its own user."""
    if (debian := Path("/usr/lib/rabbitmq/bin")).exists():
        return [debian]
    if found := shutil.which("rabbitmq-server"):
        return [Path(found).parent]
    prefix = programs.install("rabbitmq-server 4.*", programs.cache_folder() / "rabbitmq-4")
    return [prefix / "lib/rabbitmq/sbin", prefix / "bin"]


class RabbitMQ:
    def __init__(self, folder, stack):
        folder.mkdir()
        self.port, distribution, epmd = free_ports(3)
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}"
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = 127.0.0.1:{self.port}\ndistribution.listener.interface = 127.0.0.1\n"
        )
        (folder / "plugins").write_text("[].")
        folders = _rabbitmq_folders()
        env = os.environ | {
            "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(epmd),
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(distribution),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "absent"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_ALLOW_INPUT": "1",  # runs Erlang in the foreground, in this process group
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-noinput +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        # Erlang would otherwise start a name server that outlives the test.
        names = Process(["epmd", "-address", "127.0.0.1"], env, folder / "epmd.log")
        stack.callback(names.kill)
        names.wait_for_port(epmd)
        self.process = Process([folders[0] / "rabbitmq-server"], env, folder / "server.log")
        stack.callback(self.process.kill)


class Served:
    """`roles[name]` has each role's processes. The first listens at the role's address."""

    def __init__(self, folder, stack, **settings):
        self._folder, self._stack = folder, stack
        self.rabbitmq = RabbitMQ(folder / "rabbitmq", stack)
        self.postgres = postgres.Postgres(folder / "postgres")
        self.postgres.start()
        stack.callback(self.postgres.stop)
        descriptor = os.open(self.postgres.folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        host = postgres.through(descriptor, self.postgres.folder, os.getpid())
        *ports, self.http_port = free_ports(len(ROLES) + 1)
        self.ports = dict(zip(ROLES, ports, strict=True))
        self.address = f"127.0.0.1:{self.ports['gateway']}"
        self.database_url = f"postgresql://{postgres.USER}@/postgres?host={host}"
        self.env = environment(
            database_url=self.database_url,
            broker_url=self.rabbitmq.url,
            secret_keys="a key for tests of 32 or more characters",
            internal_key="another key for tests, just as long",
            http_port=self.http_port,
            **{f"{role}_address": f"127.0.0.1:{port}" for role, port in self.ports.items()},
            **{"allowed_networks": "127.0.0.1"} | settings,
        )
        self.roles = {role: [] for role in ROLES}

    def run(self, *arguments):
        return subprocess.run(
            [SNELLEN, *arguments], env=self.env, capture_output=True, text=True, timeout=120
        )

    def start(self):
        assert self.run("migrate").returncode == 0
        made = self.run("key", "create", "default", "--role", "operator", "--name", "ops", "--bootstrap")
        self.key = made.stdout.strip()
        for role in ROLES:
            self.add(role)
        self.rabbitmq.process.wait_for_port(self.rabbitmq.port)
        for role, (process,) in self.roles.items():
            process.wait_for_port(self.ports[role])

    def client(self, key=None, **options):
        """The operator's, unless another key is given."""
        scheme = "tls://" if "SNELLEN_TLS_CA" in self.env else ""
        ca_file = self.env.get("SNELLEN_TLS_CA")
        return Client(
            scheme + self.address, api_key=self.key if key is None else key, ca_file=ca_file, **options
        )

    def logs(self):
        return "".join(process.log.read_text() for processes in self.roles.values() for process in processes)

    def add(self, role, *arguments, **variables):
        processes = self.roles[role]
        port = free_ports(1)[0] if processes else self.ports[role]
        env = self.env | {f"SNELLEN_{role.upper()}_ADDRESS": f"127.0.0.1:{port}"} | variables
        process = Process(
            [SNELLEN, "serve", role, *arguments], env, self._folder / f"{role}-{len(processes)}.log"
        )
        self._stack.callback(process.kill)
        processes.append(process)
        return process


@contextmanager
def served(folder, **settings):
    with ExitStack() as stack:
        yield Served(folder, stack, **settings)
