import sqlite3
import subprocess
import sys
from contextlib import closing

import click
import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.main import main


@pytest.fixture
def never_listens(monkeypatch):
    monkeypatch.setattr("rowq_server.run.listen", lambda *_: pytest.fail("it listened"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "queue.test", "localhost.test"])
def test_any_address_but_loopback_needs_a_key(never_listens, host):
    result = CliRunner().invoke(main, ["serve", "--host", host])
    assert result.exit_code == 1
    assert "Set ROWQ_ADMIN_KEY=id:secret" in result.stderr


def test_trust_network_lifts_that_need_but_never_overrides_a_key(monkeypatch):
    def stop_before_listening(host, port):
        raise click.ClickException(f"It would listen on {host}.")

    monkeypatch.setattr("rowq_server.run.listen", stop_before_listening)
    command = "serve --host 0.0.0.0 --trust-network"
    assert "It would listen on 0.0.0.0" in CliRunner().invoke(main, command).stderr
    with_key = CliRunner().invoke(main, command, env={"ROWQ_ADMIN_KEY": "admin:secret"})
    assert "Remove one of them" in with_key.stderr


@pytest.mark.parametrize(
    ("options", "environment"),
    [("--stack rowq", {}), ("--store dynamodb", {"AWS_ENDPOINT_URL": "https://tables.invalid"})],
)
def test_real_tables_need_a_key_or_a_flag(never_listens, options, environment):
    result = CliRunner().invoke(main, f"serve {options}", env=environment)
    assert result.exit_code == 1
    assert "Set ROWQ_ADMIN_KEY=id:secret, or add --trust-local-users" in result.stderr


def test_without_cooldowns_a_queue_is_purged_and_created_again_at_once(serve):
    def recycle(server):
        with rowq.connect(server.endpoint) as client:
            for _ in range(2):
                jobs = client.create_queue("jobs")
                jobs.send("one")
                assert jobs.counts() == (1, 0, 0)
                jobs.purge()
                jobs.purge()
                jobs.delete()

    recycle(serve("--memory", "--no-cooldowns"))
    with pytest.raises(rowq.Refused, match="60 seconds"):
        recycle(serve("--memory"))


@pytest.mark.parametrize("key", ["", "hunter2", "admin:", ":hunter2", "a/b:hunter2"])
def test_a_malformed_key_is_refused_and_not_shown(never_listens, key):
    result = CliRunner().invoke(main, ["serve"], env={"ROWQ_ADMIN_KEY": key})
    assert result.exit_code == 1
    assert "ROWQ_ADMIN_KEY must be id:secret" in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "options",
    [
        "--create-tables",
        "--store dynamodb --data here",
        "--stack rowq --store sqlite",
        "--stack rowq --create-tables",
        "--stack rowq --trust-local-users --no-cooldowns",
        "--force",
        "--stack rowq --trust-local-users --trust-network",
        "--store dynamodb --trust-network",
    ],
)
def test_options_that_contradict_each_other_are_refused(never_listens, options):
    assert CliRunner().invoke(main, f"serve {options}").exit_code == 2


def test_a_second_server_can_share_neither_a_port_nor_a_folder(serve, startup_error):
    server = serve()
    assert "already in use" in startup_error("--port", str(server.port), "--data", "other")
    assert "in use" in startup_error()
    server.queue().send()


def test_a_newer_or_unusable_data_folder_is_refused(serve, startup_error, tmp_path):
    serve().stop()
    (database,) = (tmp_path / ".rowq").glob("*.db")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    assert "Upgrade rowq" in startup_error()
    database.write_text("This is no database. " * 100)
    assert "not a database" in startup_error()
    assert "Not a directory" in startup_error("--data", database / "inside")


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("rowq", {"rowq_cli", "rowq_cdk", "aws_cdk", "click", "httptools", "sqlite3"}),
        ("rowq.protocol", {"rowq_cli", "click", "httptools", "sqlite3", "msgspec", "botocore"}),
        ("rowq_cli.main", {"rowq", "httptools", "sqlite3", "botocore", "aws_cdk"}),
        ("rowq_server.run", {"botocore", "aws_cdk"}),
    ],
)
def test_an_import_loads_only_what_it_needs(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert absent.isdisjoint(loaded)
