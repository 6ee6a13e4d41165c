import json

import pytest

from rowq.store import lifetimes
from tests.stack.templates import properties, rights, short

TABLES = ["Queues", "Visibility", "Messages", "Dedup"]
ITEM_ACTIONS = ["GetItem", "Query", "PutItem", "UpdateItem", "DeleteItem", "ConditionCheckItem"]


@pytest.mark.parametrize(
    "kind", ["AWS::DynamoDB::Table", "AWS::S3::Bucket", "AWS::S3::BucketPolicy"]
)
def test_what_holds_messages_survives_a_destroy_or_a_replacement(resources, kind):
    for resource in resources(kind).values():
        # Only the rollback of the deployment that created it deletes it.
        policies = resource["DeletionPolicy"], resource["UpdateReplacePolicy"]
        assert policies == ("RetainExceptOnCreate", "Retain")


def test_tables_are_encrypted_recoverable_protected_and_expire_their_items(resources):
    tables = properties(resources("AWS::DynamoDB::Table"))
    streams = [table.pop("StreamSpecification", None) for table in tables]
    assert streams == [None, *2 * [{"StreamViewType": "NEW_AND_OLD_IMAGES"}], None]
    assert tables == 4 * [
        {
            "AttributeDefinitions": [
                {"AttributeName": "p", "AttributeType": "S"},
                {"AttributeName": "s", "AttributeType": "S"},
            ],
            "KeySchema": [
                {"AttributeName": "p", "KeyType": "HASH"},
                {"AttributeName": "s", "KeyType": "RANGE"},
            ],
            "BillingMode": "PAY_PER_REQUEST",
            "DeletionProtectionEnabled": True,
            "PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True},
            "SSESpecification": {"SSEEnabled": True},
            "TimeToLiveSpecification": {"AttributeName": "x", "Enabled": True},
        }
    ]


def named(found, name):
    [resource] = [each["Properties"] for logical_id, each in found.items() if name in logical_id]
    return resource


@pytest.mark.parametrize("name", ["Bodies", "ExtendedClient"])
def test_each_bucket_is_encrypted_private_and_wants_tls(resources, name):
    bucket = named(resources("AWS::S3::Bucket"), name)
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"] == [
        {"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}
    ]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == 4 * [True]
    policy = named(resources("AWS::S3::BucketPolicy"), name)
    [statement] = policy["PolicyDocument"]["Statement"]
    assert (statement["Effect"], statement["Action"], statement["Condition"]) == (
        "Deny",
        "s3:*",
        {"Bool": {"aws:SecureTransport": "false"}},
    )


def test_each_lifetime_class_expires_after_its_days(resources):
    rules = named(resources("AWS::S3::Bucket"), "Bodies")["LifecycleConfiguration"]["Rules"]
    assert [rule for rule in rules if rule["Prefix"] != "payloads/"] == [
        {"Id": name, "Prefix": f"{name}/", "ExpirationInDays": days, "Status": "Enabled"}
        for name, days in lifetimes.DAYS.items()
    ]


def test_roles_have_no_rights_but_those_of_their_own_policies(resources):
    for role in properties(resources("AWS::IAM::Role")):
        assert list(role) == ["AssumeRolePolicyDocument"]


def test_the_api_may_use_items_bodies_its_keys_the_state_machine_and_its_log(resources):
    assert rights(resources, "Api") == {
        *((f"dynamodb:{action}", f"{table}.Arn") for action in ITEM_ACTIONS for table in TABLES),
        *(
            (f"s3:{action}Object", f"Bodies.Arn/{lifetime}/*")
            for action in ("Get", "Put")
            for lifetime in lifetimes.DAYS
        ),
        *(
            (f"s3:{action}", "Bodies.Arn/payloads/*")
            for action in ("GetObject", "PutObject", "GetObjectTagging", "PutObjectTagging")
        ),
        ("iam:GetRole", "arn:Partition:iam::AccountId:role/*"),
        ("iam:GetUser", "arn:Partition:iam::AccountId:user/*"),
        ("states:StartExecution", "RedriveMachine"),
        ("s3:ListBucket", "Bodies.Arn"),
        ("secretsmanager:GetSecretValue", "ApiAdminKey.Id"),
        ("secretsmanager:GetSecretValue", "KeyRoot.Id"),
        ("logs:CreateLogStream", "ApiHandlerLogs.Arn"),
        ("logs:PutLogEvents", "ApiHandlerLogs.Arn"),
    }


def test_counting_may_read_the_stream_and_write_only_the_queues_table(resources):
    assert rights(resources, "Counting") == {
        ("dynamodb:PutItem", "Queues.Arn"),
        ("dynamodb:UpdateItem", "Queues.Arn"),
        ("dynamodb:DescribeStream", "Visibility.StreamArn"),
        ("dynamodb:GetRecords", "Visibility.StreamArn"),
        ("dynamodb:GetShardIterator", "Visibility.StreamArn"),
        ("dynamodb:DescribeStream", "Messages.StreamArn"),
        ("dynamodb:GetRecords", "Messages.StreamArn"),
        ("dynamodb:GetShardIterator", "Messages.StreamArn"),
        ("dynamodb:ListStreams", "*"),
        ("logs:CreateLogStream", "CountingHandlerLogs.Arn"),
        ("logs:PutLogEvents", "CountingHandlerLogs.Arn"),
    }


@pytest.mark.parametrize(
    ("table", "patterns"),
    [("Visibility", []), ("Messages", ['{"dynamodb":{"Keys":{"s":{"S":["head"]}}}}'])],
)
def test_the_stream_comes_in_large_batches_with_bounded_retries(resources, table, patterns):
    [mapping] = [
        each["Properties"]
        for logical_id, each in resources("AWS::Lambda::EventSourceMapping").items()
        if "Counting" in logical_id
        and short(each["Properties"]["EventSourceArn"]) == f"{table}.StreamArn"
    ]
    filters = mapping.get("FilterCriteria", {}).get("Filters", [])
    assert [each["Pattern"] for each in filters] == patterns
    assert mapping["BatchSize"] == 10_000
    assert mapping["MaximumBatchingWindowInSeconds"] == 5
    assert mapping["MaximumRetryAttempts"] == 5


def test_functions_run_on_arm_and_write_to_logs_of_the_stack(resources):
    for function in properties(resources("AWS::Lambda::Function")):
        assert function["Architectures"] == ["arm64"]
        assert function["LoggingConfig"]["LogGroup"]["Ref"] in resources("AWS::Logs::LogGroup")


@pytest.mark.parametrize(("stack", "days"), [("rowq", 30), ("staging", 7)])
def test_logs_expire(resources, stack, days):
    for group in properties(resources("AWS::Logs::LogGroup", stack)):
        assert group["RetentionInDays"] == days


@pytest.mark.parametrize(("stack", "rate"), [("rowq", 500), ("staging", 20)])
def test_each_endpoint_is_throttled(resources, stack, rate):
    stages = properties(resources("AWS::ApiGatewayV2::Stage", stack))
    limits = {"ThrottlingRateLimit": rate, "ThrottlingBurstLimit": rate}
    assert [stage["DefaultRouteSettings"] for stage in stages] == 2 * [limits]


def test_each_endpoint_takes_any_path_with_no_stage_before_it(resources):
    stages = [stage["StageName"] for stage in properties(resources("AWS::ApiGatewayV2::Stage"))]
    routes = [route["RouteKey"] for route in properties(resources("AWS::ApiGatewayV2::Route"))]
    assert stages == routes == 2 * ["$default"]


def test_the_access_log_holds_nothing_that_a_caller_wrote(resources):
    stages = properties(resources("AWS::ApiGatewayV2::Stage"))
    [line] = {stage["AccessLogSettings"]["Format"] for stage in stages}
    assert set(json.loads(line).values()) == {
        "$context.apiId",
        "$context.requestId",
        "$context.identity.sourceIp",
        "$context.status",
        "$context.responseLatency",
        "$context.error.responseType",
        "$context.integration.integrationStatus",
    }


def test_the_admin_secret_is_generated_in_the_account(resources):
    secret = named(resources("AWS::SecretsManager::Secret"), "AdminKey")
    assert "SecretString" not in secret
    assert secret["GenerateSecretString"] == {
        "SecretStringTemplate": '{"id": "ROWQADMIN"}',
        "GenerateStringKey": "secret",
        "PasswordLength": 40,
        "ExcludePunctuation": True,
    }


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("AWS::DynamoDB::Table", "TableName"),
        ("AWS::S3::Bucket", "BucketName"),
        ("AWS::Lambda::Function", "FunctionName"),
        ("AWS::IAM::Role", "RoleName"),
        ("AWS::Logs::LogGroup", "LogGroupName"),
        ("AWS::SecretsManager::Secret", "Name"),
        ("AWS::StepFunctions::StateMachine", "StateMachineName"),
        ("AWS::Events::Rule", "Name"),
    ],
)
def test_no_name_is_fixed_so_deployments_can_share_an_account(resources, kind, name):
    names = [resource[name] for resource in properties(resources(kind)) if name in resource]
    assert all("AWS::StackId" in json.dumps(each) for each in names)


def test_the_access_log_is_where_aws_needs_no_policy_for_it(resources):
    for stage in properties(resources("AWS::ApiGatewayV2::Stage")):
        group, _ = stage["AccessLogSettings"]["DestinationArn"]["Fn::GetAtt"]
        _, parts = resources("AWS::Logs::LogGroup")[group]["Properties"]["LogGroupName"]["Fn::Join"]
        assert parts[0].startswith("/aws/vendedlogs/")


@pytest.mark.parametrize("stack", ["rowq", "staging"])
def test_each_deployment_labels_its_own_metrics(resources, stack):
    for function in properties(resources("AWS::Lambda::Function", stack)):
        assert function["Environment"]["Variables"]["ROWQ_DEPLOYMENT"] == stack


def test_the_function_knows_the_one_endpoint_whose_callers_iam_does_not_verify(resources):
    verified = {
        route["ApiId"]["Ref"]: route["AuthorizationType"]
        for route in properties(resources("AWS::ApiGatewayV2::Route"))
    }
    [named] = [
        variables["ROWQ_KEY_API_ID"]["Ref"]
        for function in properties(resources("AWS::Lambda::Function"))
        if "ROWQ_KEY_API_ID" in (variables := function["Environment"]["Variables"])
    ]
    assert verified.pop(named) == "NONE"
    assert list(verified.values()) == ["AWS_IAM"]


def test_the_root_of_issued_keys_lasts_as_long_as_the_tables(resources):
    [root] = [r for name, r in resources("AWS::SecretsManager::Secret").items() if "Root" in name]
    assert root["DeletionPolicy"] == "RetainExceptOnCreate"
    assert root["Properties"]["GenerateSecretString"]["PasswordLength"] == 64


def test_a_customer_managed_key_encrypts_all_storage_and_the_functions_may_use_it(resources):
    tables = properties(resources("AWS::DynamoDB::Table", "staging"))
    [key] = {table["SSESpecification"]["KMSMasterKeyId"] for table in tables}
    by_default = {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}
    for bucket in properties(resources("AWS::S3::Bucket", "staging")):
        assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"] == [
            {"BucketKeyEnabled": True, "ServerSideEncryptionByDefault": by_default}
        ]

    def on_key(construct):
        return {action for action, on in rights(resources, construct, "staging") if on == key}

    assert on_key("Api") == {"kms:Decrypt", "kms:GenerateDataKey", "kms:DescribeKey"}
    assert on_key("Provisioning") == {"kms:Decrypt", "kms:DescribeKey"}
    for construct in ("Counting", "Redrive", "Tick"):
        assert "kms:Decrypt" in on_key(construct)
    functions = properties(resources("AWS::Lambda::Function", "staging"))
    assert key in [
        each["Environment"]["Variables"].get("ROWQ_ENCRYPTION_KEY") for each in functions
    ]
