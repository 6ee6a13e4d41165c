"""Large payloads: the lifecycle rules for rowq's own, and a bucket for AWS's extended client."""

from aws_cdk import Duration
from aws_cdk import aws_s3 as s3
from constructs import Construct

from rowq.store import payloads
from rowq_cdk.service.storage import Storage

# The due time of such a payload's message is unknown, so each is kept for the longest schedule.
EXTENDED_CLIENT_DAYS = 450


class Payloads(Construct):
    def __init__(self, scope: Construct, construct_id: str, *, storage: Storage) -> None:
        super().__init__(scope, construct_id)
        for days in payloads.DAYS:
            storage.add_lifecycle_rule(
                id=f"payloads-{days}d",
                prefix=payloads.PREFIX,
                tag_filters={payloads.TAG: str(days)},
                expiration=Duration.days(days),
            )
        # The extended client chooses its own keys and needs the whole bucket, so it gets its own.
        # The service has no access to that bucket.
        self.extended_client_bucket = storage.private_bucket(
            "ExtendedClient",
            s3.LifecycleRule(
                expiration=Duration.days(EXTENDED_CLIENT_DAYS),
                abort_incomplete_multipart_upload_after=Duration.days(1),
            ),
            existing=storage.existing.extended_client_bucket if storage.existing else None,
        )
