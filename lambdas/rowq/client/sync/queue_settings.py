# Generated from ../aio/queue_settings.py by `make generate`. Do not edit.
"""The part of `Queue` that manages the queue itself, and not its messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rowq.client import values
from rowq.client.errors import InvalidRequest, RowqError
from rowq.client.groups import Group, largest
from rowq.client.stats import COUNT_ATTRIBUTES, STATS_ATTRIBUTES, Counts, Stats
from rowq.client.sync.cron_jobs import CronJobs
from rowq.client.sync.dead_letters import add_redrive_policy
from rowq.client.sync.paging import paged
from rowq.client.transport import Members
from rowq.client.values import Duration, Setting
from rowq.client.webhooks import Webhook
from rowq.engine import RedrivePolicy

if TYPE_CHECKING:
    from rowq.client.sync.client import Client
    from rowq.client.sync.queue import Queue


@dataclass(frozen=True)
class QueueSettings:
    client: "Client" = field(repr=False)
    name: str

    def __post_init__(self) -> None:
        # The service ignores everything before a slash, so it would act on another queue.
        if not isinstance(self.name, str) or not self.name or "/" in self.name:
            raise InvalidRequest(f"{self.name!r} is not a queue's name, such as 'jobs'.")

    @property
    def is_fifo(self) -> bool:
        return self.name.endswith(".fifo")

    @property
    def cron(self) -> CronJobs:
        return CronJobs(self)

    def call(self, action: str, /, **members: Any) -> Members:
        """Call any action that takes a QueueUrl, on this queue."""
        return self.client.call(action, QueueUrl=self.name, **members)

    def url(self) -> str:
        """Return the queue's URL, for use with other SQS clients."""
        response = self.client.call("GetQueueUrl", QueueName=self.name)
        return str(response["QueueUrl"])

    def arn(self) -> str:
        found = self.attributes("QueueArn")
        return found["QueueArn"]

    def attributes(self, *names: str) -> dict[str, str]:
        """Return the named attributes, or all of them if none is named."""
        response = self.call("GetQueueAttributes", AttributeNames=list(names or ["All"]))
        return dict(response.get("Attributes", {}))

    def counts(self) -> Counts:
        found = self.attributes(*COUNT_ATTRIBUTES)
        return Counts(*(int(found[name]) for name in COUNT_ATTRIBUTES))

    def stats(self) -> Stats:
        return Stats.of(self.attributes(*STATS_ATTRIBUTES))

    def configure(
        self,
        *,
        dead_letter_queue: "Queue | str | None" = None,
        max_receives: int | str | None = None,
        **attributes: Setting,
    ) -> None:
        """Change what is given. The arguments are those of `Client.create_queue`."""
        if (dead_letter_queue is None) != (max_receives is None):
            found = self.attributes("RedrivePolicy")
            if text := found.get("RedrivePolicy"):
                current = RedrivePolicy.parse(text)
                if max_receives is None:
                    max_receives = current.max_receives
                else:
                    dead_letter_queue = current.target
        if dead_letter_queue is not None or max_receives is not None:
            add_redrive_policy(self, attributes, dead_letter_queue, max_receives)
        self.call("SetQueueAttributes", Attributes=values.settings(attributes))

    def pause(self) -> None:
        """Stop delivering messages. The queue still accepts new ones."""
        self.configure(Paused=True)

    def resume(self) -> None:
        self.configure(Paused=None)

    def set_group_limits(
        self,
        group: str,
        *,
        paused: bool | None = None,
        rate_limit: Mapping[str, int] | None = None,
        max_in_flight: int | None = None,
        reset: bool = False,
    ) -> None:
        """Change what is given, for one group. `reset` first gives it the queue's limits again."""
        rate = values.settings({"RateLimit": rate_limit}) if rate_limit is not None else {}
        given = values.without_none(Paused=paused, MaxInFlight=max_in_flight, Reset=reset or None)
        self.call("SetGroupLimits", MessageGroupId=group, **given, **rate)

    def group(self, group: str) -> Group:
        response = self.call("ListGroups", MessageGroupId=group)
        return Group.of(response["Groups"][0])

    def groups(self, limit: int = 10) -> list[Group]:
        """The groups with the most messages, at most 100. It looks at every group."""
        listed = paged(self.call, "ListGroups", "Groups", MaxResults=limit)
        return largest(list(listed), limit)

    def tags(self) -> dict[str, str]:
        response = self.call("ListQueueTags")
        return dict(response.get("Tags", {}))

    def tag(self, tags: Mapping[str, str]) -> None:
        self.call("TagQueue", Tags=dict(tags))

    def untag(self, *keys: str) -> None:
        self.call("UntagQueue", TagKeys=list(keys))

    def purge(self) -> None:
        """Delete every message."""
        self.call("PurgeQueue")

    def delete(self) -> None:
        """Delete the queue itself, with its messages."""
        self.call("DeleteQueue")

    def put_webhook(
        self,
        url: str,
        *,
        timeout: Duration | None = None,
        max_concurrency: int | None = None,
        headers: Mapping[str, str] | None = None,
        secret: str | None = None,
    ) -> str | None:
        """Have each message posted to `url`, and return the secret that signs the requests.

        A webhook that is put again without `secret` keeps its secret, and None is returned.
        """
        members = values.without_none(
            Url=url,
            TimeoutSeconds=None if timeout is None else values.seconds(timeout),
            MaxConcurrency=max_concurrency,
            Headers=dict(headers) if headers else None,
            Secret=secret,
        )
        response = self.call("PutWebhook", **members)
        return response.get("Secret")

    def webhook(self) -> Webhook | None:
        """The queue's webhook, and how delivery is going."""
        try:
            response = self.call("GetWebhook")
        except RowqError as error:
            if error.code != "ResourceNotFound":
                raise
            return None
        return Webhook.of(response["Webhook"])

    def rotate_webhook_secret(
        self, *, overlap: Duration | None = None, secret: str | None = None
    ) -> str:
        """Return the new secret. The old one also signs for `overlap`, which defaults to a day."""
        overlap_s = None if overlap is None else values.seconds(overlap)
        members = values.without_none(OverlapSeconds=overlap_s, Secret=secret)
        response = self.call("RotateWebhookSecret", **members)
        return str(response["Secret"])

    def delete_webhook(self) -> None:
        self.call("DeleteWebhook")
