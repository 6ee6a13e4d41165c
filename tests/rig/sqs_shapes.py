"""Generates the package's description of SQS's shapes: `python -m tests.rig.sqs_shapes`."""

import json
from pathlib import Path

import botocore.session

SQS_SHAPES = Path(__file__).parents[2] / "lambdas" / "rowq" / "protocol" / "sqs_shapes.json"


def botocore_model():
    loader = botocore.session.Session().get_component("data_loader")
    return loader.load_data("sqs/2012-11-05/service-2")


def compact(model):
    """The operations and the shapes that they reach, without errors, traits or documentation."""
    shapes = {}

    def reference(original):
        name = original["shape"]
        if name not in shapes:
            spec = model["shapes"][name]
            shapes[name] = {key: spec[key] for key in ("type", "required") if key in spec}
            shapes[name] |= references(spec, ("member", "key", "value"))
            if "members" in spec:
                shapes[name]["members"] = references(spec["members"], spec["members"])
        return {"shape": name}

    def references(spec, keys):
        return {key: reference(spec[key]) for key in keys if key in spec}

    operations = {
        name: references(spec, ("input", "output")) for name, spec in model["operations"].items()
    }
    return {
        "metadata": {"targetPrefix": model["metadata"]["targetPrefix"]},
        "operations": operations,
        "shapes": dict(sorted(shapes.items())),
    }


def as_text(description):
    """One line for each operation and shape, so that a change is easy to review."""

    def section(entries):
        return ",\n".join(f'    "{name}": {json.dumps(spec)}' for name, spec in entries.items())

    sections = (
        f'  "{name}": {{\n{section(entries)}\n  }}' for name, entries in description.items()
    )
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    SQS_SHAPES.write_text(as_text(compact(botocore_model())))
