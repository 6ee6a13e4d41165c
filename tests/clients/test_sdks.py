"""Every client whose page has the same two programs: a round, and a FIFO round."""

import os

import pytest

from tests.clients.pages import AIO_BIN, CITY, CURRENT_BIN, HERE, QUERY_BIN, STEPS, TEXT

# Debian's Go libraries are sources in one folder, not modules.
DEBIAN_GO = {
    "GO111MODULE": "off",
    "GOPROXY": "off",
    "GOPATH": "/usr/share/gocode",
    "GOCACHE": str(HERE / ".cache"),
    "CGO_ENABLED": "0",
}
DEBIAN_SYMFONY = """<?php
require 'Symfony/Component/Messenger/Bridge/AmazonSqs/autoload.php';
require 'Symfony/Component/PropertyAccess/autoload.php';
require 'Symfony/Component/Serializer/autoload.php';
"""

# The page, what runs a program, and its file's suffix.
CLIENTS = {
    "boto3": ("boto3", [CURRENT_BIN / "python"], "py"),
    "boto3-query": ("boto3", [QUERY_BIN / "python"], "py"),
    "aiobotocore": ("aiobotocore", [AIO_BIN / "python"], "py"),
    "aws-cli": ("aws-cli", ["bash"], "sh"),
    "javascript": ("javascript", ["node"], "mjs"),
    "go": ("go", ["go", "run", "client.go"], "go"),
    "symfony": ("symfony", ["php"], "php"),
}


@pytest.fixture(params=CLIENTS)
def client(request, open_page):
    """A client's page, and a function that gives the command for one of its programs."""
    name, runner, suffix = CLIENTS[request.param]
    page = open_page(name, PATH=f"{CURRENT_BIN}{os.pathsep}{os.environ['PATH']}", **DEBIAN_GO)
    (page.folder / "node_modules").symlink_to(HERE / "javascript" / "node_modules")
    page.write("vendor/autoload.php", DEBIAN_SYMFONY)
    return page, lambda program: [*runner, f"{program}.{suffix}"]


def test_a_message_is_sent_received_and_deleted_with_its_text_and_attribute(client, queue):
    page, command = client
    assert page.run(*command("round")) == [f"{TEXT} from {CITY}"]
    assert queue("jobs").counts() == (0, 0, 0)


# A boto3 that speaks the Query protocol fails to parse the 429, as its page says.
@pytest.mark.parametrize("client", sorted(CLIENTS.keys() - {"boto3-query"}), indirect=True)
def test_a_gateways_429_is_retried(client, gateway, queue):
    page, command = client
    # The page's settings must win over the retry mode that many releases default to.
    printed = page.run(
        *command("round"), ROWQ_ENDPOINT_URL=gateway.endpoint, AWS_RETRY_MODE="standard"
    )
    assert printed == [f"{TEXT} from {CITY}"]
    assert gateway.throttled >= {"SendMessage", "ReceiveMessage", "DeleteMessage"}
    assert queue("jobs").counts() == (0, 0, 0)


@pytest.mark.parametrize(
    ("setting", "error"),
    [("ROWQ_SECRET", "SignatureDoesNotMatch"), ("ROWQ_KEY_ID", "InvalidClientTokenId")],
)
def test_a_wrong_key_is_refused(client, sqs, setting, error):
    page, command = client
    assert error in page.fail(*command("round"), **{setting: "wrong"})
    assert "QueueUrls" not in sqs.list_queues()


def test_a_fifo_group_arrives_in_order_without_its_duplicate(client):
    page, command = client
    assert page.run(*command("fifo")) == STEPS


@pytest.mark.parametrize(("folder", "protocol"), [(CURRENT_BIN, "json"), (QUERY_BIN, "query")])
def test_the_two_releases_of_boto3_speak_different_protocols(open_page, folder, protocol):
    code = "from client import sqs; print(sqs.meta.service_model.protocol)"
    assert open_page("boto3").run(folder / "python", "-c", code) == [protocol]


def test_the_cli_is_not_started_without_an_endpoint(open_page, tmp_path, endpoint):
    page = open_page("aws-cli", PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    page.write("aws", '#!/bin/sh\necho "started with $*"').chmod(0o755)
    command = ["bash", "-c", ". ./sqs.sh; sqs list-queues"]

    assert f"started with --endpoint-url {endpoint} " in page.run(*command)[0]
    said = page.fail(*command, ROWQ_ENDPOINT_URL="")
    assert "ROWQ_ENDPOINT_URL" in said
    assert "started" not in said
