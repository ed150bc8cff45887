"""Fixtures with a real Postgres: one server for the test run, and a fresh database for each test.

`database_url` is a migrated, empty database, and `database` is an open pool on it.
`node` is what a service is given, on that database, with no other service running.
`services` runs all seven on the test's event loop, and gives their node:

    async def test_something(services):
        rubrics = methods_of(rubrics_servicer, services)
        ...  # call its methods with a request and OPERATOR_KEY, or go through `services.peers`
"""

import itertools
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from snellen import migrations
from snellen.app import postgres
from snellen.app.process import Process
from snellen.platform.database import Database
from snellen.platform.principal import DEFAULT_TENANT, OPERATOR, Principal
from snellen.platform.settings import SERVICE_NAMES, Settings
from snellen.worker.node import Node

OPERATOR_KEY = Principal(DEFAULT_TENANT, OPERATOR)
_NAMES = (f"test_{number}" for number in itertools.count())


def methods_of(servicer, node):
    """Return a service's methods, each of which takes a request and its principal, without gRPC."""

    def bound(handler):
        return lambda request, who: handler(node, who, request)

    return SimpleNamespace(**{name: bound(each) for name, each in servicer.create(node).handlers.items()})


def _execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    """The server's own database. Its database `migrated` is the template of the tests' databases."""
    server = postgres.Postgres(tmp_path_factory.mktemp("database") / "postgres")
    with ExitStack() as stack:
        stack.enter_context(postgres.without_client_variables())
        server.start()
        stack.callback(server.stop)
        url = server.url(stack)
        _execute(url, "alter system set fsync = off")
        _execute(url, "select pg_reload_conf()")
        _execute(url, "create database migrated")
        migrations.migrate(make_conninfo(url, dbname="migrated"))
        yield url


@pytest.fixture
def database_url(postgres_url):
    name = next(_NAMES)
    _execute(postgres_url, f"create database {name} template migrated")
    yield make_conninfo(postgres_url, dbname=name)
    _execute(postgres_url, f"drop database {name} with (force)")


@pytest.fixture
async def database(database_url):
    pool = Database(database_url, lease_seconds=30)
    await pool.open()
    yield pool
    await pool.close()


@pytest.fixture
def node_settings(database_url, tmp_path):
    """A served process's settings, with no broker. A test module can override this fixture."""
    name = next(_NAMES)  # gRPC remembers an address that has just gone away, and would wait before using it
    with postgres.short_path(tmp_path) as folder:
        addresses = {f"{service}_address": f"unix:{folder}/{name}-services" for service in SERVICE_NAMES}
        addresses["gateway_address"] = f"unix:{folder}/{name}-gateway"
        yield Settings(
            database_url=database_url,
            secret_keys="a key for tests of 32 or more characters",
            internal_key="another key for tests, just as long",
            allowed_networks="127.0.0.1",
            **addresses,
        )


@pytest.fixture
async def node(node_settings):
    made = Node(node_settings, "worker-1")
    await made.database.open()
    yield made
    await made.close()


@pytest.fixture
def host():
    """A served stack has none. A test of an embedded one parametrizes this."""
    return ""


@pytest.fixture
async def services(node_settings, host):
    """The gateway is at `services.settings.gateway_address`. It is a served one, and so wants a key."""
    addresses = {service: node_settings.address(service) for service in SERVICE_NAMES}
    process = Process(Node(node_settings, "worker-1", host), addresses, http=False)
    await process.start()
    yield process.node
    await process.stop()
