"""Stores payloads in the deployment's bucket.

A payload's lifetime is a tag that a lifecycle rule reads, so extending it needs no copy.
"""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from rowq.store.dynamodb.errors import BOTO_ERRORS, translate
from rowq.store.lazy_client import LazyClient
from rowq.store.object_listing import list_objects
from rowq.store.payloads.interface import LINK_S, TAG, UNSENT_DAYS, Link
from rowq.store.payloads.names import PREFIX, Payload

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

T = TypeVar("T")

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
        self._s3 = LazyClient(lambda: session.client("s3", config=_CONFIG))

    async def upload_link(self, payload: Payload, origin: str) -> Link:
        signed = {
            ("ContentLength", "content-length"): payload.size_bytes,
            ("ChecksumSHA256", "x-amz-checksum-sha256"): _in_base64(payload.sha256),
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
        def retag(s3: "S3Client") -> bool:
            try:
                found = s3.get_object_tagging(Bucket=self.bucket, Key=payload.key)["TagSet"]
            except ClientError as error:
                if error.response["Error"]["Code"] == "NoSuchKey":
                    return False
                raise
            # A put replaces every tag, so keep those that others, such as a scanner, have added.
            tags = {tag["Key"]: tag["Value"] for tag in found}
            if int(tags.get(TAG, 0)) < days:
                tags[TAG] = str(days)
                s3.put_object_tagging(
                    Bucket=self.bucket,
                    Key=payload.key,
                    Tagging={"TagSet": [{"Key": k, "Value": v} for k, v in tags.items()]},
                )
            return True

        return await self._call(retag)

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        objects = await self._call(lambda s3: list_objects(s3, self.bucket, PREFIX, after, limit))
        return [each.name for each in objects]

    async def erase(self, payload: Payload) -> None:
        await self._call(lambda s3: s3.delete_object(Bucket=self.bucket, Key=payload.key))

    async def _presigned(self, method: str, payload: Payload, more: dict[str, Any]) -> str:
        parameters = {"Bucket": self.bucket, "Key": payload.key, **more}
        return await self._call(lambda s3: s3.generate_presigned_url(method, parameters, LINK_S))

    async def _call(self, call: "Callable[[S3Client], T]") -> T:
        try:
            return await asyncio.to_thread(lambda: call(self._s3()))
        except BOTO_ERRORS as error:
            raise translate(error, f"bucket {self.bucket}") from None


def _in_base64(hexadecimal: str) -> str:
    return b64encode(bytes.fromhex(hexadecimal)).decode()
