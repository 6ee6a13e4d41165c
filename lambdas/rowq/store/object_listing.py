"""Listing a bucket's objects."""

from typing import TYPE_CHECKING

from rowq.store.interface import Blob

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def list_objects(s3: "S3Client", bucket: str, prefix: str, after: str, limit: int) -> list[Blob]:
    """S3 may return a short page, so this continues until it has `limit` objects or all of them."""
    pages = s3.get_paginator("list_objects_v2").paginate(
        Bucket=bucket,
        Prefix=prefix,
        StartAfter=after or prefix,
        PaginationConfig={"MaxItems": limit, "PageSize": limit},
    )
    return [
        Blob(each["Key"], int(each["LastModified"].timestamp()))
        for page in pages
        for each in page.get("Contents", [])
    ]
