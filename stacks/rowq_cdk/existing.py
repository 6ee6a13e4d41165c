"""Storage that already exists: retained from a destroyed stack, or restored from a backup."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from rowq.store.items import Table


def table_output(kind: Table) -> str:
    """The output of a stack that names this table."""
    return f"{kind.title()}Table"


@dataclass(frozen=True, kw_only=True)
class ExistingStorage:
    """The parts belong together: rows point to the bucket, and keys derive from the secret."""

    queues_table: str
    visibility_table: str
    messages_table: str
    dedup_table: str
    bucket: str
    key_root_secret_arn: str
    # If this is not given, the service creates a new bucket.
    extended_client_bucket: str | None = None

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, str]) -> Self:
        """Read the names from the outputs of the stack that created the storage."""
        try:
            return cls(
                **{f"{kind}_table": outputs[table_output(kind)] for kind in Table},
                bucket=outputs["Bucket"],
                key_root_secret_arn=outputs["KeyRootSecret"],
                extended_client_bucket=outputs.get("ExtendedClientBucket"),
            )
        except KeyError as missing:
            raise ValueError(f"The outputs of the existing storage lack {missing}.") from None

    @property
    def tables(self) -> dict[Table, str]:
        return {kind: getattr(self, f"{kind}_table") for kind in Table}
