import json

import pytest

import rowq
from rowq_cli import common_values


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_the_tenant_that_floods_is_shown_however_late_it_starts(run, client, name, monkeypatch):
    monkeypatch.setattr(common_values, "MAX_IN_MEMORY", 7, raising=False)
    tenants = [f"t{n}" for n in range(59)] + ["flood"] * 141
    client.create_queue(name, DeduplicationWindowSeconds=300).send_many(
        rowq.Outgoing(json.dumps({"id": n, "for": each}), group_id=each, deduplication_id=str(n))
        for n, each in enumerate(tenants)
    )
    summary = run.json(f"peek {name} --summary")
    assert summary["fields"].keys() == {"(state)", "(group)", "for"}
    for field in ("(group)", "for"):
        assert list(summary["fields"][field].values()) == [141] + [1] * 19
        assert summary["others"][field] == {"values": 40, "messages": 40}
    lines = [" ".join(line.split()) for line in run(f"peek {name} --summary").stdout.splitlines()]
    assert {"(group) flood 141 70%", "55 other values 55 28%"} <= set(lines)


def test_a_common_field_is_not_crowded_out_by_rare_ones(run, client):
    wide = json.dumps({f"key{n}": n for n in range(600)})
    client.create_queue("jobs").send_many([wide, *['{"error": "\\ud800"}'] * 3])
    assert run.json("peek jobs --summary")["fields"]["error"] == {"\ud800": 3}
