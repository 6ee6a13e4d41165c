"""Reading what the CDK has synthesised."""

import re


def properties(found):
    return [resource["Properties"] for resource in found.values()]


def short(reference):
    """A value, with each reference to a resource rid of the noise of its logical id."""
    match reference:
        case {"Fn::Join": [separator, parts]}:
            return separator.join(map(short, parts))
        case {"Fn::GetAtt": [logical_id, attribute]}:
            return f"{short({'Ref': logical_id})}.{attribute}"
        case {"Ref": logical_id}:
            return re.sub(r"^Service(Storage)?|[0-9A-F]{8}$|^AWS::", "", logical_id)
        case {"Fn::ImportValue": name}:
            return name
    return reference


def listed(value):
    return value if isinstance(value, list) else [value]


def statements_of(resources, construct, stack="rowq", *, within="Service"):
    """The statements of the construct's role, with each resource in short."""
    return [
        statement | {"Resource": [short(each) for each in listed(statement["Resource"])]}
        for name, policy in resources("AWS::IAM::Policy", stack).items()
        if name.startswith(within + construct)
        for statement in policy["Properties"]["PolicyDocument"]["Statement"]
    ]


def rights(resources, construct, stack="rowq", *, within="Service"):
    """Every pair of an action and a resource that the construct's role is given."""
    return {
        (action, resource)
        for statement in statements_of(resources, construct, stack, within=within)
        for action in listed(statement["Action"])
        for resource in statement["Resource"]
    }
