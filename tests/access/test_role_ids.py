"""A grant belongs to one role, and not to a later role of the same name."""

import json

from rowq.access.cache import CACHE_MS
from rowq.store import Key, Put, Table
from tests.access.site import role_arn, session_arn
from tests.handlers.events import ACCOUNT

LATER = "AROALATER"


def test_a_grant_without_an_id_works_and_is_bound_to_its_first_caller(site, clock, caplog):
    # This is the item that release 0.1.0 stored.
    item = {"arn": role_arn("worker"), "scope": json.dumps({"Send": ["orders"]})}
    site.run(site.store.write(Put(Key(Table.QUEUES, "#grants", f"{ACCOUNT}:role/worker"), item)))
    for _ in range(2):
        assert site.can_send(session_arn("worker"))
        assert not site.can_send(session_arn("worker"), principal_id=LATER)
        clock.advance(CACHE_MS)
    assert "role/worker has been re-created" in caplog.text
