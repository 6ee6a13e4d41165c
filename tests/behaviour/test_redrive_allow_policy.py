import json

from tests.behaviour.clients import INVALID, refused


def test_a_null_list_of_sources_is_dropped(create_either):
    def policy(permission):
        return json.dumps({"redrivePermission": permission, "sourceQueueArns": None})

    queue = create_either(RedriveAllowPolicy=policy("allowAll"))
    stored = queue.attributes("RedriveAllowPolicy")["RedriveAllowPolicy"]
    assert json.loads(stored) == {"redrivePermission": "allowAll"}
    with refused(INVALID, "sourceQueueArns goes with byQueue"):
        queue.set(RedriveAllowPolicy=policy("byQueue"))
