"""A grant belongs to one role, and not to a later role of the same name."""

import json

import pytest

from rowq.access.cache import CACHE_MS
from rowq.store import Key, Put, Table
from tests.access.site import role_arn, session_arn
from tests.handlers.events import ACCOUNT

LATER = "AROALATER"
SEND = {"Scope": {"Send": ["orders"]}}


def test_a_grant_without_an_id_works_and_is_bound_to_its_first_caller(site, clock, caplog):
    # This is the item that release 0.1.0 stored.
    item = {"arn": role_arn("worker"), "scope": json.dumps({"Send": ["orders"]})}
    site.run(site.store.write(Put(Key(Table.QUEUES, "#grants", f"{ACCOUNT}:role/worker"), item)))
    for _ in range(2):
        assert site.can_send(session_arn("worker"))
        assert not site.can_send(session_arn("worker"), principal_id=LATER)
        clock.advance(CACHE_MS)
    assert "role/worker has been re-created" in caplog.text


@pytest.mark.parametrize("kind", ["role", "user"])
def test_a_grant_that_was_never_used_does_not_pass_to_a_namesake(site, kind):
    arn = f"arn:aws:iam::{ACCOUNT}:{kind}/team/worker"
    caller = session_arn("worker") if kind == "role" else arn
    site.must("AddGrant", PrincipalArn=arn, **SEND)
    assert not site.can_send(caller, principal_id=LATER)
    assert site.can_send(caller)


def test_granting_a_re_created_role_gives_it_only_the_new_rights(site, iam):
    worker = site.role("worker", Send=["orders"])
    iam.ids["worker"] = LATER
    site.role("worker", Send=["emails"])
    assert site.can_send(worker, "emails", principal_id=LATER)
    assert not site.can_send(worker, "orders", principal_id=LATER)
    assert not site.can_send(worker, "emails")


def test_a_role_must_exist_to_be_granted_but_not_to_be_revoked(site, iam):
    site.role("worker", Send=["orders", "emails"])
    iam.ids["worker"] = None
    for arn in (role_arn("worker"), f"arn:aws:iam::{12 * '9'}:role/other"):
        answer = site.call("AddGrant", PrincipalArn=arn, **SEND)
        assert (answer.error, "no such role" in answer.message) == ("InvalidParameterValue", True)
    site.must("RevokeGrant", PrincipalArn=role_arn("worker"), **SEND)
    site.must("RevokeGrant", PrincipalArn=role_arn("worker"))
    assert site.must("ListGrants") == {}


def test_nothing_is_granted_while_iam_fails(site, iam):
    iam.error = "Throttling"
    assert site.call("AddGrant", PrincipalArn=role_arn("worker"), **SEND).status == 503
    assert site.must("ListGrants") == {}
