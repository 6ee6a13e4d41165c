"""Loads the API's operations and shapes from service models in botocore's format."""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# `python -m tests.rig.sqs_shapes` generates this file from botocore's model. The installed botocore
# is not read, because Lambda's runtime can update it without a deployment.
_SQS_SHAPES = Path(__file__).with_name("sqs_shapes.json")

_MODELS = Path(__file__).parents[1] / "models"
_ROWQ_MODEL = _MODELS / "rowq" / "2027-01-01"
# botocore merges this file into its own model of SQS, so clients and the server share it.
_SQS_EXTRAS = _MODELS / "sqs" / "2012-11-05" / "service-2.sdk-extras.json"

# A request, a result or a structure inside one, keyed by the model's member names.
Members = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    type: str
    # A list has the one member "member", and a map has "key" and "value".
    members: Mapping[str, "Shape"]
    required: tuple[str, ...] = ()

    @property
    def is_extension(self) -> bool:
        """Whether this is a member that rowq adds to one of SQS's structures."""
        return self.name.startswith("Rowq")


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    # The X-Amz-Target header that selects this operation.
    target: str
    input: Shape
    output: Shape | None


def operations_of(model: Mapping[str, Any]) -> list[Operation]:
    @functools.cache
    def shape(name: str) -> Shape:
        spec = model["shapes"][name]
        parts = spec.get("members") or {
            part: spec[part] for part in ("member", "key", "value") if part in spec
        }
        members = {part: shape(reference["shape"]) for part, reference in parts.items()}
        return Shape(name, spec["type"], members, tuple(spec.get("required", ())))

    return [
        Operation(
            name,
            target=f"{model['metadata']['targetPrefix']}.{name}",
            input=shape(spec["input"]["shape"]),
            output=shape(spec["output"]["shape"]) if "output" in spec else None,
        )
        for name, spec in model["operations"].items()
    ]


def rowq_model() -> Any:
    return json.loads((_ROWQ_MODEL / "service-2.json").read_bytes())


def sns_model() -> Any:
    """SNS's actions. `python -m tests.rig.sns_shapes` generates them as a part of rowq's model."""
    extras = json.loads((_ROWQ_MODEL / "service-2.sdk-extras.json").read_bytes())
    return {"metadata": {"targetPrefix": "Rowq"}, **extras["merge"]}


def sqs_model() -> Any:
    """SQS's shapes, with the members that rowq adds to them."""
    model = json.loads(_SQS_SHAPES.read_bytes())
    for name, added in json.loads(_SQS_EXTRAS.read_bytes())["merge"]["shapes"].items():
        if name in model["shapes"]:
            model["shapes"][name]["members"] |= added["members"]
        else:
            model["shapes"][name] = added
    return model
