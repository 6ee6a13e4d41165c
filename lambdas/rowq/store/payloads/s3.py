"""Stores payloads in the deployment's bucket.

A payload's lifetime is a tag that a lifecycle rule reads, so extending it needs no copy.
"""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import boto3
from botocore.config import Config

from rowq.store.dynamodb.bucket import Bucket
from rowq.store.dynamodb.errors import NoSuchKey
from rowq.store.lazy_client import LazyClient
from rowq.store.payloads.interface import LINK_S, TAG, UNSENT_DAYS, Link
from rowq.store.payloads.names import PREFIX, Payload

_CONFIG = Config(
    # The older kind of signature would not cover the length or the checksum.
    signature_version="s3v4",
    # Otherwise a link names S3's global host, which redirects for a new bucket of another region.
    s3={"addressing_style": "path"},
    retries={"mode": "standard", "total_max_attempts": 3},
    connect_timeout=2,
    read_timeout=3,
)


class S3Payloads:
    def __init__(self, bucket: str, session: boto3.Session) -> None:
        self.bucket = bucket
        self._s3 = Bucket(bucket, LazyClient(lambda: session.client("s3", config=_CONFIG)))

    async def upload_link(self, payload: Payload, origin: str) -> Link:
        checksum = b64encode(bytes.fromhex(payload.sha256)).decode()
        signed = {
            ("ContentLength", "content-length"): payload.size_bytes,
            ("ChecksumSHA256", "x-amz-checksum-sha256"): checksum,
            ("Tagging", "x-amz-tagging"): f"{TAG}={UNSENT_DAYS}",
            # Otherwise a late retry of the upload would reset a sent payload's lifetime.
            ("IfNoneMatch", "if-none-match"): "*",
        }
        parameters = {parameter: value for (parameter, _), value in signed.items()}
        headers = {header: str(value) for (_, header), value in signed.items()}
        return Link(await self._presigned("put_object", payload, parameters), headers)

    async def download_link(self, payload: Payload, origin: str) -> Link:
        return Link(await self._presigned("get_object", payload, {}), {})

    async def keep(self, payload: Payload, days: int) -> bool:
        try:
            found = await self._s3.call("get_object_tagging", Key=payload.key)
        except NoSuchKey:
            return False
        # A put replaces every tag, so keep those that others, such as a scanner, have added.
        tags = {tag["Key"]: tag["Value"] for tag in found["TagSet"]}
        if int(tags.get(TAG, 0)) < days:
            tag_set = [{"Key": k, "Value": v} for k, v in (tags | {TAG: str(days)}).items()]
            await self._s3.call("put_object_tagging", Key=payload.key, Tagging={"TagSet": tag_set})
        return True

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        return [each.name for each in await self._s3.list(PREFIX, after, limit)]

    async def erase(self, payload: Payload) -> None:
        await self._s3.call("delete_object", Key=payload.key)

    async def _presigned(self, method: str, payload: Payload, more: dict[str, Any]) -> str:
        parameters = {"Bucket": self.bucket, "Key": payload.key, **more}
        url = await self._s3.run(lambda s3: s3.generate_presigned_url(method, parameters, LINK_S))
        return str(url)
