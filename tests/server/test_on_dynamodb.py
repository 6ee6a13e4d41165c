import json

from rowq.store.resources import Resources, create_resources
from tests.behaviour.clients import bodies, refused

SECRET = "s" * 40


def test_tables_are_created_on_request_and_shared_by_servers(
    serve, startup_error, ministack, tmp_path
):
    aws = {"AWS_ENDPOINT_URL": ministack}
    assert "--create-tables" in startup_error("--store", "dynamodb", **aws)
    large = "x" * 1_048_576
    serve("--store", "dynamodb", "--create-tables", **aws).queue().send(large)
    assert bodies(serve("--store", "dynamodb", **aws).queue().receive()) == [large]
    assert list(tmp_path.iterdir()) == []


def test_a_stacks_tables_are_found_by_its_outputs(
    serve, startup_error, ministack, ministack_session
):
    aws = {"AWS_ENDPOINT_URL": ministack}
    sidecar = "--stack", "sidecar", "--trust-local-users"
    assert "Cannot read the stack sidecar" in startup_error(*sidecar, **aws)
    resources = Resources.named("sidecar")
    create_resources(resources, ministack_session)
    outputs = {f"{table.title()}Table": name for table, name in resources.tables.items()}
    outputs["Bucket"] = resources.bucket
    outputs["KeyRootSecret"] = "not read until a key is used"
    template = {
        "Resources": {"Any": {"Type": "AWS::S3::Bucket"}},
        "Outputs": {name: {"Value": value} for name, value in outputs.items()},
    }
    cloudformation = ministack_session.client("cloudformation")
    cloudformation.create_stack(StackName="sidecar", TemplateBody=json.dumps(template))
    cloudformation.get_waiter("stack_create_complete").wait(
        StackName="sidecar", WaiterConfig={"Delay": 0.1, "MaxAttempts": 200}
    )
    serve(*sidecar, **aws).queue().send()
    with_key = serve("--stack", "sidecar", ROWQ_ADMIN_KEY=f"admin:{SECRET}", **aws)
    assert with_key.queue(key=("admin", SECRET)).counts() == (1, 0, 0)
    with refused("InvalidClientTokenId", status=403):
        with_key.queue()

    names = {f"ROWQ_{table.upper()}_TABLE": name for table, name in resources.tables.items()}
    assert "absent" in startup_error("--store", "dynamodb", ROWQ_BUCKET="absent", **names, **aws)
    by_name = serve("--store", "dynamodb", ROWQ_BUCKET=resources.bucket, **names, **aws)
    assert bodies(by_name.queue().receive()) == ["hello"]

    stream = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    dynamodb = ministack_session.client("dynamodb")
    dynamodb.update_table(TableName=resources.tables["visibility"], StreamSpecification=stream)
    assert "--stack" in startup_error(
        "--store", "dynamodb", ROWQ_BUCKET=resources.bucket, **names, **aws
    )


def test_an_endpoint_that_does_not_answer_is_named(startup_error, nowhere):
    # By default boto3 would spend 25 seconds on ten attempts.
    assert nowhere in startup_error("--store", "dynamodb", AWS_MAX_ATTEMPTS="1")
