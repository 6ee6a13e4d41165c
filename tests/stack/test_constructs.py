"""The constructs, in the app of the docs (`shop`, `billing`) and in `nagged_app`."""

import inspect
import json
import os
import typing
from unittest import mock

import pytest

from rowq.engine.model.attribute_table import SETTINGS
from tests.rig.cdk import QUIET
from tests.stack.templates import properties, rights, short, statements_of

ARN = "arn:aws:sqs:Region:AccountId"
NOT_ATTRIBUTES = [
    "scope",
    "construct_id",
    "service",
    "queue_name",
    "removal_policy",
    "force_retention",
    "tags",
    "return",
]


def declared(resources, kind, stack):
    """The settings of each custom resource of a kind. A parameter's value reads as 7."""
    texts = [
        short(each["Settings"]) for each in properties(resources(f"Custom::Rowq{kind}", stack))
    ]
    return [json.loads(text.replace(":Lease", ":7")) for text in texts]


def waits_for(resources, kind, stack):
    return [
        {short({"Ref": name}) for name in resource.get("DependsOn", [])}
        for resource in resources(kind, stack).values()
    ]


def test_every_attribute_has_one_argument_of_the_right_type(names):
    from rowq_cdk.queue_settings import argument_for

    arguments = dict(inspect.get_annotations(names["Queue"].__init__))
    for other in NOT_ATTRIBUTES:
        del arguments[other]
    assert sorted(arguments) == sorted(map(argument_for, SETTINGS))
    simple = {"duration": names["Duration"], "number": int, "flag": bool}
    for name, setting in SETTINGS.items():
        kind, _none = typing.get_args(arguments[argument_for(name)])
        if setting.type.notation in simple:
            assert kind is simple[setting.type.notation], name
        else:
            assert kind not in simple.values(), name


def test_each_kind_of_argument_is_converted(resources):
    dead, standard, ordered = declared(resources, "Queue", "user")
    assert dead["attributes"] == {
        "VisibilityTimeout": 7,
        "RedriveAllowPolicy": {
            "redrivePermission": "byQueue",
            "sourceQueueArns": [f"{ARN}:standard"],
        },
        "SqsManagedSseEnabled": False,
    }
    assert standard["attributes"].pop("Policy")["Statement"][0]["Action"] == "sqs:PurgeQueue"
    assert ":key/" in standard["attributes"].pop("KmsMasterKeyId")
    assert standard == {
        "name": "standard",
        "retain": True,
        "tags": {"team": "shop"},
        "attributes": {
            "VisibilityTimeout": 0,
            "MessageRetentionPeriod": 120,
            "DelaySeconds": 180,
            "ReceiveMessageWaitTimeSeconds": 4,
            "MaximumMessageSize": 5_000,
            "RedrivePolicy": {"deadLetterTargetArn": f"{ARN}:dead", "maxReceiveCount": 6},
            "KmsDataKeyReusePeriodSeconds": 420,
            "DeduplicationWindowSeconds": 480,
            "IdleExpirySeconds": 540,
            "MaximumDelaySeconds": 1_200,
            "Paused": False,
            "PriorityLevels": 3,
            "PriorityStarvationSeconds": 660,
            "RetryBackoff": {"initialSeconds": 60, "multiplier": 1.5, "maximumSeconds": 720},
        },
    }
    assert ordered == {
        "name": "user-Ordered-9B98D44B.fifo",
        "retain": False,
        "force_retention": True,
        "tags": {},
        "attributes": {
            "FifoQueue": True,
            "ContentBasedDeduplication": True,
            "DeduplicationScope": "messageGroup",
            "FifoThroughputLimit": "perMessageGroupId",
        },
    }


def test_a_dead_letter_queue_is_made_before_its_source(resources):
    assert waits_for(resources, "Custom::RowqQueue", "user") == [set(), {"Dead"}, set()]


def test_a_grant_opens_the_endpoint_and_gives_the_right_before_the_function_starts(resources):
    assert declared(resources, "Grant", "shop") == [
        {"principal": "CheckoutServiceRole.Arn", "right": "Send", "queue": "orders"}
    ]
    endpoint = "arn:Partition:execute-api:Region:AccountId:RowqApiIamEndpoint/*"
    assert ("execute-api:Invoke", endpoint) in rights(resources, "Checkout", "shop", within="")

    [(name, grant)] = resources("Custom::RowqGrant", "shop").items()
    [checkout] = [r for n, r in resources("AWS::Lambda::Function", "shop").items() if "Check" in n]
    assert name in checkout["DependsOn"]
    assert [short({"Ref": each}) for each in grant["DependsOn"]] == ["Orders", "RowqExistingTables"]


def test_a_role_may_invoke_the_function_only_through_its_url(resources, template):
    [url] = properties(resources("AWS::Lambda::Url", "restored"))
    assert url["AuthType"] == "AWS_IAM"
    assert "FunctionUrl" not in template("rowq")["Outputs"]
    statements = statements_of(resources, "Worker", "caller", within="")
    assert {each["Action"]: (*each["Resource"], each.get("Condition")) for each in statements} == {
        "execute-api:Invoke": ("rowq:restored:IamEndpointArn", None),
        "lambda:InvokeFunctionUrl": (
            "rowq:restored:ApiFunctionArn",
            {"StringEquals": {"lambda:FunctionUrlAuthType": "AWS_IAM"}},
        ),
        "lambda:InvokeFunction": (
            "rowq:restored:ApiFunctionArn",
            {"Bool": {"lambda:InvokedViaFunctionUrl": "true"}},
        ),
    }


def test_an_imported_role_is_granted_each_right_once(resources):
    worker = "arn:aws:iam::123456789012:role/worker"
    assert declared(resources, "Grant", "user") == [
        {"principal": worker, "right": "Consume", "queue": "standard"},
        {"principal": worker, "right": "Admin", "queue": "dead"},
    ]


def test_a_keys_secret_lies_where_the_service_may_write_and_not_read(resources):
    [key] = declared(resources, "Key", "billing")
    [invoices] = declared(resources, "Queue", "billing")
    assert key["scope"] == {"Send": [invoices["name"]], "Consume": ["orders"], "Admin": []}
    [secret] = properties(resources("AWS::SecretsManager::Secret", "billing"))
    assert secret["Name"] == f"rowq/shop/keys/{key['name']}"
    given = rights(resources, "Provisioning", "shop", within="Rowq")
    assert {right for right in given if right[0].startswith("secretsmanager:")} == {
        ("secretsmanager:GetSecretValue", "RowqStorageKeyRoot.Id"),
        (
            "secretsmanager:PutSecretValue",
            "arn:Partition:secretsmanager:Region:AccountId:secret:rowq/shop/keys/*",
        ),
        (
            "secretsmanager:GetSecretValue",
            "arn:Partition:secretsmanager:Region:AccountId:secret:rowq/shop/webhooks/*",
        ),
    }


def test_a_metric_has_sqss_name_and_statistic(resources):
    [alarm] = [r for n, r in resources("AWS::CloudWatch::Alarm", "shop").items() if "Late" in n]
    assert [alarm["Properties"][each] for each in ("Namespace", "MetricName", "Statistic")] == [
        "rowq",
        "ApproximateAgeOfOldestMessage",
        "Maximum",
    ]
    assert alarm["Properties"]["Dimensions"] == [
        {"Name": "Deployment", "Value": "shop"},
        {"Name": "QueueName", "Value": "orders"},
    ]


def test_an_imported_service_is_found_by_what_it_exports(resources, template):
    [queue] = properties(resources("Custom::RowqQueue", "billing"))
    exported = template("shop")["Outputs"]["ProvisionerArn"]["Export"]["Name"]
    assert queue["ServiceToken"] == {"Fn::ImportValue": exported}


def test_deployments_export_under_names_of_their_own(template):
    rowq, staging = (
        {output["Export"]["Name"] for output in template(stack)["Outputs"].values()}
        for stack in ("rowq", "staging")
    )
    assert rowq.isdisjoint(staging)


def test_existing_storage_is_used_and_none_is_made(resources, template):
    kinds = {resource["Type"] for resource in template("restored")["Resources"].values()}
    assert not kinds & {"AWS::DynamoDB::Table", "AWS::S3::Bucket"}
    assert len(resources("AWS::SecretsManager::Secret", "restored")) == 1
    for function in properties(resources("AWS::Lambda::Function", "restored")):
        variables = function["Environment"]["Variables"]
        assert (variables["ROWQ_DEDUP_TABLE"], variables["ROWQ_BUCKET"]) == (
            "old-Dedup",
            "old-bodies",
        )
    # From further back, what the earlier deployment counted would be counted again.
    assert {
        (short(mapping["EventSourceArn"]), mapping["StartingPosition"])
        for mapping in properties(resources("AWS::Lambda::EventSourceMapping", "restored"))
    } == {("ExistingTables.StreamArn", "LATEST"), ("ExistingTables.MessagesStreamArn", "LATEST")}


def test_each_domain_leads_to_its_endpoint_and_is_the_one_given_out(resources, template):
    assert {
        mapping["DomainName"]: (short(mapping["ApiId"]), mapping.get("ApiMappingKey"))
        for mapping in properties(resources("AWS::ApiGatewayV2::ApiMapping", "restored"))
    } == {
        "keys.example.com": ("ApiKeyEndpoint", None),
        "roles.example.com": ("ApiIamEndpoint", None),
    }
    outputs = template("restored")["Outputs"]
    assert outputs["Endpoint"]["Value"] == "https://keys.example.com"
    assert outputs["IamEndpoint"]["Value"] == "https://roles.example.com"


@pytest.mark.parametrize(("stack", "caps"), [("rowq", {}), ("restored", {"api": 40})])
def test_only_the_endpoints_function_is_capped_and_only_when_asked(resources, stack, caps):
    assert caps == {
        function["Handler"].split(".")[2]: function["ReservedConcurrentExecutions"]
        for function in properties(resources("AWS::Lambda::Function", stack))
        if "ReservedConcurrentExecutions" in function
    }


@pytest.fixture(scope="module")
def names():
    """What a user would import."""
    with mock.patch.dict(os.environ, QUIET):
        import aws_cdk
        from aws_cdk import aws_iam, aws_sqs

        import rowq_cdk
    core = {name: getattr(aws_cdk, name) for name in ("Duration", "RemovalPolicy", "Stack")}
    return vars(rowq_cdk) | core | {"iam": aws_iam, "sqs": aws_sqs}


@pytest.fixture
def evaluate(names):
    stack = names["Stack"]()
    service = names["Service"].from_deployment(stack, "Rowq", "rowq")

    def queue(construct_id="Queue", **options):
        return names["Queue"](stack, construct_id, service=service, **options)

    return lambda code: eval(code, names | {"stack": stack, "service": service, "queue": queue})


def test_a_queue_has_every_metric_that_one_of_sqs_has(evaluate):
    ours, theirs = evaluate("queue(), sqs.Queue(stack, 'Sqs')")
    methods = [name for name in dir(theirs) if name.startswith("metric_")]
    # That one is a sum of two others.
    methods = [name for name in methods if not name.endswith("_outstanding")]
    assert len(methods) == 9
    for method in methods:
        one, other = (getattr(queue, method)() for queue in (ours, theirs))
        assert (one.metric_name, one.statistic) == (other.metric_name, other.statistic)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("queue(queue_name='two words')", "alphanumeric"),
        ("queue(queue_name='jobs', fifo=True)", r"\.fifo"),
        ("queue(fifo=False, content_based_deduplication=True)", "need fifo=True"),
        ("queue(visibility_timeout=Duration.days(1))", "VisibilityTimeout.*0 to 43200"),
        ("queue(delivery_delay=Duration.hours(1))", "DelaySeconds.*0 to 900"),
        ("queue(fifo=True, priority_levels=2)", "not by priority"),
        ("queue(removal_policy=RemovalPolicy.SNAPSHOT)", "RETAIN or DESTROY"),
        (
            "queue(dead_letter_queue=DeadLetterQueue(queue=queue('Dead'), max_receive_count=0))",
            "max_receive_count must be",
        ),
        (
            "queue(dead_letter_queue=DeadLetterQueue(queue=queue('Dead', fifo=True),"
            " max_receive_count=1))",
            "both be FIFO",
        ),
        (
            "queue(queue_name='jobs', dead_letter_queue=DeadLetterQueue(max_receive_count=1,"
            " queue=Queue.from_queue_name(stack, 'Same', service=service, queue_name='jobs')))",
            "its own dead-letter queue",
        ),
        ("queue().grant_send_messages(iam.ServicePrincipal('sns.amazonaws.com'))", "a role or"),
        ("Key(stack, 'Key', service=service)", "needs a right"),
        ("Key(stack, 'Key', service=service, send='jobs')", "take a list"),
        ("Key(stack, 'Key', service=service, send=['*-jobs'])", "a prefix that ends in"),
        ("Service(stack, 'Own', max_concurrency=0)", "max_concurrency must be at least 1"),
        ("Service(stack, 'Own', deployment='a/b')", "letters, digits and hyphens"),
        ("Service(stack, 'One'), Service(stack, 'Two')", "one service"),
        ("ExistingStorage.from_outputs({'QueuesTable': 'old'})", "lack 'VisibilityTable'"),
    ],
)
def test_a_mistake_stops_the_synthesis_and_is_named(evaluate, code, reason):
    with pytest.raises((ValueError, TypeError), match=reason):
        evaluate(code)
