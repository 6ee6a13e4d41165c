"""Storage that already exists: retained from a destroyed stack, or restored from a backup."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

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
    def from_outputs(
        cls, outputs: Mapping[str, Any] | str | PathLike[str], *, stack: str | None = None
    ) -> Self:
        """Read the names from the outputs of the stack that created the storage.

        `outputs` is the file that `cdk deploy --outputs-file` wrote, its parsed contents, or one
        stack's outputs. If it lists the storage of several stacks, `stack` names one.
        """
        outputs = _of_one_stack(
            outputs if isinstance(outputs, Mapping) else read_outputs(outputs), stack
        )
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


def read_outputs(path: str | PathLike[str]) -> dict[str, Any]:
    """Read an outputs file, which has an object for each stack."""
    try:
        by_stack = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read the outputs file {path}: {error}") from None
    if not isinstance(by_stack, dict):
        raise ValueError(f"The outputs file {path} must hold a JSON object.")
    return by_stack


def _of_one_stack(outputs: Mapping[str, Any], stack: str | None) -> Mapping[str, str]:
    stacks = {name: each for name, each in outputs.items() if isinstance(each, Mapping)}
    if not stacks:
        return outputs
    with_storage = [name for name, each in stacks.items() if table_output(Table.QUEUES) in each]
    if stack is None and len(with_storage) == 1:
        (stack,) = with_storage
    if stack not in with_storage:
        raise ValueError(
            "Give stack= the name of a stack whose outputs list rowq's tables. "
            f"These outputs have: {', '.join(with_storage) or 'none'}."
        )
    return stacks[stack]
