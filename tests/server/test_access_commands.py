import json

import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.main import main
from rowq_server import key_roots

ADMIN = "admin:the-first-secret"
ROLE = "arn:aws:iam::123456789012:role/worker"


def command(server, line, key=ADMIN):
    arguments = [*line.split(), "--endpoint-url", server.endpoint]
    return CliRunner().invoke(main, arguments, env={"ROWQ_KEY": key})


def test_a_key_outlives_a_restart_and_a_new_admin_key_until_it_is_revoked(serve, tmp_path):
    server = serve(ROWQ_ADMIN_KEY=ADMIN)
    server.queue(key=ADMIN.split(":"))
    key = command(server, "keys create web --send jobs --consume mail-*").stdout.strip()
    key_id, secret = key.split(":")
    server.stop()
    folder = tmp_path / ".rowq"
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert not any(secret.encode() in file.read_bytes() for file in files)
    assert (folder / key_roots.ROOT_FILE).stat().st_mode & 0o777 == 0o600

    admin = "admin:another"
    server = serve(ROWQ_ADMIN_KEY=admin)
    listed = command(server, "keys list", admin).stdout
    assert listed.splitlines()[1].startswith(key_id)
    assert listed.endswith("web   send jobs; consume mail-*\n")
    assert command(server, "keys list", key).exit_code == 4
    with rowq.connect(server.endpoint, key=key) as client:
        client.call("SendMessage", QueueUrl="jobs", MessageBody="hello")
        assert command(server, f"keys revoke {key_id} --yes", admin).exit_code == 0
        with pytest.raises(rowq.AccessDenied):
            client.call("SendMessage", QueueUrl="jobs", MessageBody="hello")
    assert command(server, "keys list --json", admin).stdout == "[]\n"


def test_the_server_without_keys_takes_the_same_set_up_commands(serve):
    server = serve()
    made = json.loads(command(server, "keys create web --admin a --json", None).stdout)
    assert json.loads(command(server, "keys list --json", None).stdout)[0]["id"] == made["id"]
    assert command(server, f"grant {ROLE}", None).exit_code == 2
    command(server, f"grant {ROLE} --send a --send b", None)
    assert command(server, f"revoke {ROLE} --send a", None).stdout == f"{ROLE}  send b\n"
    listed = json.loads(command(server, "grants --json", None).stdout)
    others = ("consume", "admin", "publish", "subscribe", "topic_admin")
    assert listed == [{"arn": ROLE, "send": ["b"], **{right: [] for right in others}}]
    assert command(server, f"revoke {ROLE}", None).stdout == f"{ROLE}  no rights\n"
    assert "has no grant" in command(server, f"revoke {ROLE}", None).stderr


async def test_on_shared_tables_the_root_secret_must_be_given(monkeypatch):
    with pytest.raises(Exception, match="start the server with ROWQ_KEY_ROOT"):
        await key_roots.in_environment()()
    monkeypatch.setenv("ROWQ_KEY_ROOT", "short")
    with pytest.raises(Exception, match="32 or more"):
        key_roots.in_environment()
    monkeypatch.setenv("ROWQ_KEY_ROOT", 32 * "r")
    assert await key_roots.in_environment()() == 32 * "r"
