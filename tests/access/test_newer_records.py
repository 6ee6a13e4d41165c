"""Keys, grants and the admin key's secret, as a later release might have written them."""

import json

import pytest

from rowq.access.cache import CACHE_MS
from rowq.store import Key, Table, Update
from tests.access.site import role_arn
from tests.access.test_keys_and_grants import rotation  # noqa: F401
from tests.handlers.events import ACCOUNT, KEY

GRANT = Key(Table.QUEUES, "#grants", f"{ACCOUNT}:role/worker")
WORKER = {"PrincipalArn": role_arn("worker")}


def test_changing_a_grant_keeps_unknown_fields_and_unknown_rights(site):
    worker = site.role("worker", Send=["orders"])
    later = {"note": "kept", "scope": json.dumps({"Publish": ["news"], "Send": ["orders"]})}
    site.run(site.store.write(Update(GRANT, later)))

    site.must("AddGrant", **WORKER, Scope={"Send": ["emails"]})
    assert site.can_send(worker, "emails")
    site.must("RevokeGrant", **WORKER, Scope={"Send": ["emails", "orders"]})
    stored = site.run(site.store.get(GRANT))
    assert (stored["note"], json.loads(stored["scope"])) == ("kept", {"Publish": ["news"]})

    site.must("RevokeGrant", **WORKER)
    assert site.run(site.store.get(GRANT)) is None


@pytest.mark.parametrize("kind", ["key", "grant"])
def test_a_record_that_needs_an_unknown_feature_is_refused_but_can_be_revoked(site, clock, kind):
    if kind == "key":
        caller = site.key(Send=["orders"])
        record, revoke = Key(Table.QUEUES, "#keys", caller["id"]), {"KeyId": caller["id"]}
    else:
        caller, record, revoke = site.role("worker", Send=["orders"]), GRANT, WORKER
    site.run(site.store.write(Update(record, {"note": "harmless"})))
    assert site.can_send(caller)

    site.run(site.store.write(Update(record, {"features": '["expiry"]'})))
    clock.advance(CACHE_MS)
    answers = [site.call("SendMessage", by=caller, QueueUrl="orders", MessageBody="a")]
    if kind == "grant":
        answers.append(site.call("AddGrant", **WORKER, Scope={"Send": ["emails"]}))
    for answer in answers:
        assert answer.status == 503
        assert "expiry" in answer.message
        assert answer.message.endswith("Upgrade rowq.")

    assert len(site.must(f"List{kind.title()}s")[f"{kind.title()}s"]) == 1
    site.must(f"Revoke{kind.title()}", **revoke)
    assert not site.can_send(caller)


def test_rotating_the_admin_key_keeps_unknown_fields_of_its_secret(secret, rotation):  # noqa: F811
    secret.text = json.dumps(KEY | {"note": "kept"})
    new_id = rotation.begin(lambda _: None)
    rotation.finish()
    stored = json.loads(secret.text)
    assert (stored.keys(), stored["id"]) == ({"id", "secret", "note"}, new_id)
