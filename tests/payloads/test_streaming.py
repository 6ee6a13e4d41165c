import io
import json
import os
import random

import pytest
import urllib3

import rowq
from tests.payloads.links import announce, put, read, uploaded
from tests.rig import docs

DATA = random.Random(0).randbytes(2_500_000)


def test_a_payload_arrives_whole_behind_the_extended_clients_pointer(queue):
    queue.send_payload(DATA, attributes={"kind": "scan"})
    [message] = queue.receive()
    kind, place = json.loads(message.body)
    assert kind == "software.amazon.payloadoffloading.PayloadS3Pointer"
    assert list(place) == ["s3BucketName", "s3Key"]
    assert message.attributes == {"kind": "scan", "ExtendedPayloadSize": len(DATA)}
    assert (message.payload_size, read(message)) == (len(DATA), DATA)


def test_a_payload_comes_from_a_path_the_rest_of_a_file_or_a_pipe(queue, tmp_path):
    path = tmp_path / "scan"
    path.write_bytes(b"head,rest")
    queue.send_payload(path)
    with path.open("rb") as file:
        file.read(5)
        queue.send_payload(file)
    out, into = os.pipe()
    os.write(into, b"piped")
    os.close(into)
    with os.fdopen(out, "rb") as pipe:
        queue.send_payload(pipe)
    assert sorted(map(read, queue.receive(10))) == [b"head,rest", b"piped", b"rest"]


def test_a_consumer_reads_large_and_small_messages_alike(queue):
    queue.send('{"größe": 1}')
    queue.send_payload('{"größe": 1}'.encode())
    small, large = sorted(queue.receive(10), key=lambda each: each.payload_size or 0)
    assert (small.payload_size, large.payload_size) == (None, 14)
    assert read(small) == read(large)
    assert small.json() == large.json() == {"größe": 1}


@pytest.mark.parametrize("payload", [b"", "text", io.StringIO("text"), None])
def test_what_is_no_payload_is_refused(queue, payload):
    with pytest.raises(rowq.InvalidRequest, match="A payload"):
        queue.send_payload(payload)


def test_a_payload_past_the_limit_is_refused_before_it_is_read(queue, tmp_path):
    with (tmp_path / "sparse").open("w+b") as file:
        file.truncate(2**31 + 1)
        with pytest.raises(rowq.InvalidRequest, match="2147483648 bytes"):
            queue.send_payload(file)
    with pytest.raises(rowq.InvalidRequest, match="2147483648 bytes"):
        queue.call("CreatePayloadUpload", Size=2**31 + 1, Sha256=64 * "0")
    with pytest.raises(rowq.InvalidRequest, match="Sha256"):
        queue.call("CreatePayloadUpload", Size=1, Sha256="../x")


@pytest.mark.parametrize("damaged", [b"x" + DATA[1:], DATA[:-1]], ids=["changed", "short"])
def test_a_damaged_payload_is_never_read_to_its_end(queue, files, damaged):
    queue.send_payload(DATA)
    files()[0].write_bytes(damaged)
    with queue.receive()[0].open() as payload, pytest.raises(rowq.PayloadDamaged):
        payload.read(len(DATA))


@pytest.mark.parametrize("other", [b"wrong", b"righ", b"right and more"])
def test_an_upload_takes_only_the_bytes_that_were_announced(queue, files, other):
    assert put(announce(queue, b"right"), other) == 400
    assert files() == []


def test_an_upload_is_repeated_from_its_start_after_a_lost_answer(queue, monkeypatch):
    from botocore.httpsession import URLLib3Session

    send, lost = URLLib3Session.send, []

    def lose_one(session, request):
        answer = send(session, request)
        if request.method == "PUT" and not lost:
            lost.append(answer)
            raise urllib3.exceptions.ProtocolError
        return answer

    monkeypatch.setattr(URLLib3Session, "send", lose_one)
    monkeypatch.setattr("rowq.client.payloads.PAUSE_S", 0)
    queue.send_payload(DATA)
    assert (len(lost), [read(each) for each in queue.receive(10)]) == (1, [DATA])


def test_an_upload_and_then_its_message_are_synced_before_they_are_answered(
    queue, files, monkeypatch
):
    fsync, synced = os.fsync, []
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.append(os.fstat(fd).st_ino)))
    message = uploaded(queue, b"durable")
    [path] = files()
    assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]
    queue.call("SendMessage", **message)
    assert synced[-1] == files()[0].parent.stat().st_ino != path.parent.stat().st_ino


def test_a_fifo_queue_deduplicates_by_the_payloads_content(rowq_client):
    queue = rowq_client.create_queue("jobs.fifo", ContentBasedDeduplication=True)
    for data in (b"one", b"one", b"two"):
        queue.send_payload(data, group_id="g")
    assert [read(each) for each in queue.receive(10)] == [b"one", b"two"]


def test_the_page_runs_and_prints_what_it_says(rowq_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *ours, _extended_client = docs.snippets("guides/large-payloads.md")
    docs.run(*ours)
