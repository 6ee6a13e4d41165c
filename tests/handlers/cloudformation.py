"""CloudFormation, as the provisioning function sees it."""

import json
from functools import partial
from uuid import uuid4

from botocore.awsrequest import AWSResponse

from rowq.access import Registry
from rowq.access.issued_keys import fixed_root
from tests.access.site import Iam
from tests.handlers.events import ACCOUNT, Context


class Site:
    def __init__(self, handler, runtime, answers, root):
        self._handler, self._answers = handler, answers
        self.engine, self.run = runtime.engine, runtime.loop.run_until_complete
        self.registry = Registry(self.engine, fixed_root(root))
        # What DescribeStacks answers.
        self.stack = {"StackStatus": "UPDATE_IN_PROGRESS"}
        runtime.session.events.register(
            "before-call.cloudformation.DescribeStacks",
            lambda **_: (AWSResponse("", 200, {}, None), {"Stacks": [self.stack]}),
        )
        self.iam = Iam()
        runtime.session.events.register("before-call.iam", self.iam.answer)
        self.exports = []
        runtime.session.events.register(
            "before-call.cloudformation.ListExports",
            lambda **_: (AWSResponse("", 200, {}, None), {"Exports": self.exports}),
        )

    def request(self, kind, logical_id, action, settings, **more):
        event = {
            "RequestType": action,
            "RequestId": "request",
            "ResponseURL": "http://127.0.0.1/answer",
            "StackId": f"arn:aws:cloudformation:us-east-1:{ACCOUNT}:stack/shop/{uuid4()}",
            "ResourceType": f"Custom::Rowq{kind}",
            "LogicalResourceId": logical_id,
            "ResourceProperties": {"Settings": json.dumps(settings)},
        }
        self._handler(event | more, Context(remaining_ms=300_000))
        return self._answers[-1]

    def create(self, kind, settings, logical_id="Thing"):
        return Resource(self, kind, logical_id, settings)

    def queues(self):
        return self.run(self.engine.list_queues("", after="", limit=10))

    def queue(self, name="jobs"):
        return self.run(self.engine.queue(name))


class Resource:
    def __init__(self, site, kind, logical_id, settings):
        self._request = partial(site.request, kind, logical_id)
        self._site, self._settings = site, settings
        self.answer = self._request("Create", settings)

    @property
    def failure(self):
        return self.answer["Reason"] if self.answer["Status"] == "FAILED" else None

    def update(self, settings):
        self._before, self._settings = self._settings, settings
        self._send("Update", OldResourceProperties={"Settings": json.dumps(self._before)})

    def roll_back(self):
        """Whether or not the update succeeded, it is sent again with its properties swapped."""
        self._site.stack["StackStatus"] = "UPDATE_ROLLBACK_IN_PROGRESS"
        self.update(self._before)
        self._site.stack["StackStatus"] = "UPDATE_IN_PROGRESS"

    def delete(self):
        self._send("Delete")
        assert not self.failure

    def _send(self, action, **more):
        physical_id = self.answer["PhysicalResourceId"]
        self.answer = self._request(action, self._settings, PhysicalResourceId=physical_id, **more)


def queue(name="jobs", *, retain=True, tags=None, **attributes):
    return {"name": name, "attributes": attributes, "tags": tags or {}, "retain": retain}
