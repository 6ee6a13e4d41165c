"""Generates the package's description of SNS's actions: `python -m tests.rig.sns_shapes`.

The file extends rowq's own service model. So the server reads SNS's shapes from it, and a botocore
client of rowq can call the same actions in JSON.
"""

from pathlib import Path

import botocore.session

from tests.rig.sqs_shapes import as_text, compact

SNS_SHAPES = (
    Path(__file__)
    .parents[2]
    .joinpath("lambdas", "rowq", "models", "rowq", "2027-01-01", "service-2.sdk-extras.json")
)
ACTIONS = """
CreateTopic DeleteTopic GetSubscriptionAttributes GetTopicAttributes ListSubscriptions
ListSubscriptionsByTopic ListTagsForResource ListTopics Publish PublishBatch
SetSubscriptionAttributes SetTopicAttributes Subscribe TagResource Unsubscribe UntagResource
"""
# The members that rowq adds, and their shapes.
ADDED = {
    "SubscribeInput": ("Overwrite", "boolean"),
    "PublishInput": ("MessageSystemAttributes", "MessageAttributeMap"),
    "PublishBatchRequestEntry": ("MessageSystemAttributes", "MessageAttributeMap"),
    "PublishResponse": ("Duplicate", "boolean"),
    "PublishBatchResultEntry": ("Duplicate", "boolean"),
}


def generate():
    loader = botocore.session.Session().get_component("data_loader")
    model = loader.load_data("sns/2010-03-31/service-2")
    operations = {name: model["operations"][name] for name in ACTIONS.split()}
    sns = compact({**model, "operations": operations, "metadata": {"targetPrefix": ""}})
    shapes = sns["shapes"]
    for name, (member, shape) in ADDED.items():
        shapes[name]["members"][member] = {"shape": shape}
    for name, operation in sns["operations"].items():
        operation |= {"name": name, "http": {"method": "POST", "requestUri": "/"}}
        if "output" in operation:
            # Unlike SQS, SNS returns a list even if it is empty.
            result = shapes[operation["output"]["shape"]]
            result["required"] = [
                member
                for member, reference in result["members"].items()
                if shapes[reference["shape"]]["type"] in ("list", "map")
            ]
    # The prefix keeps these shapes apart from rowq's own of the same names.
    renamed = {f"Sns{name}": spec for name, spec in shapes.items()}
    text = as_text({"operations": sns["operations"], "shapes": renamed})
    text = text.replace('"shape": "', '"shape": "Sns')
    return f'{{"version": 1.0, "merge": {text.rstrip()}}}\n'


if __name__ == "__main__":
    SNS_SHAPES.write_text(generate())
