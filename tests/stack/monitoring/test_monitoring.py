import json
import re

import pytest

from tests.rig.docs import DOCS
from tests.stack.templates import properties, short


def alarms(resources, stack="rowq"):
    found = properties(resources("AWS::CloudWatch::Alarm", stack))
    return {alarm["AlarmName"].removeprefix(f"rowq-{stack}-"): alarm for alarm in found}


def metrics_of(alarm):
    stats = [query["MetricStat"]["Metric"] for query in alarm["Metrics"] if "MetricStat" in query]
    return {
        (metric["MetricName"], *(short(each["Value"]) for each in metric.get("Dimensions", [])))
        for metric in stats
    }


def test_silence_rings_for_the_tick_holds_the_alarms_on_queues_and_is_good_news_elsewhere(
    resources,
):
    missing = {name: alarm["TreatMissingData"] for name, alarm in alarms(resources).items()}
    assert {name: how for name, how in missing.items() if how != "notBreaching"} == {
        "DeadLetters": "ignore",
        "NearExpiry": "ignore",
        "SilentTick": "breaching",
    }
    tick = alarms(resources)["SilentTick"]
    assert (tick["ComparisonOperator"], tick["Threshold"]) == ("LessThanThreshold", 1)
    assert metrics_of(tick) == {("Invocations", "TickHandlerFunction")}


def test_each_alarm_tells_the_topic_when_it_rings_and_clears(resources, template):
    topic = template("rowq")["Outputs"]["AlarmTopic"]["Value"]
    for alarm in alarms(resources).values():
        assert alarm["AlarmActions"] == alarm["OKActions"] == [topic]


def test_only_this_accounts_alarms_are_let_into_the_topic(resources):
    [policy] = properties(resources("AWS::SNS::TopicPolicy"))
    [allowed] = [s for s in policy["PolicyDocument"]["Statement"] if s["Effect"] == "Allow"]
    assert (allowed["Principal"], allowed["Action"], allowed["Condition"]) == (
        {"Service": "cloudwatch.amazonaws.com"},
        "sns:Publish",
        {"StringEquals": {"aws:SourceAccount": {"Ref": "AWS::AccountId"}}},
    )


def test_a_topic_that_is_given_is_the_only_one(resources, template):
    actions = {arn for each in alarms(resources, "restored").values() for arn in each["OKActions"]}
    assert actions == {"arn:aws:sns:us-east-1:123456789012:on-call"}
    assert "AWS::SNS::Topic" not in {r["Type"] for r in template("restored")["Resources"].values()}


def test_what_the_alarms_on_functions_and_tables_watch(resources):
    functions = {short({"Ref": name}) for name in resources("AWS::Lambda::Function")}
    # CloudFormation reports the provisioner's failures, and a task's status the redrive function's.
    functions -= {"ProvisioningHandlerFunction", "RedriveHandlerFunction"}
    found = {name: metrics_of(alarm) for name, alarm in alarms(resources).items()}
    assert ("Throttles", "ApiHandlerFunction") in found["Throttles"]
    assert found["RequestErrors"] == {
        ("Invocations", "ApiHandlerFunction"),
        ("5xx", "ApiKeyEndpoint"),
        ("5xx", "ApiIamEndpoint"),
    }
    assert found["BackgroundErrors"] == {
        ("BackgroundErrors", "rowq"),
        *(("Errors", function) for function in functions - {"ApiHandlerFunction"}),
    }
    readers = properties(resources("AWS::Lambda::EventSourceMapping"))
    assert found["StreamLag"] == {("IteratorAge", short(r["FunctionName"])) for r in readers}
    assert found["TableThrottles"] == {
        ("StorageThrottles", "rowq"),
        ("WriteThrottleEvents", "Visibility"),
    }


def test_errors_at_a_function_url_count_too(resources):
    watched = metrics_of(alarms(resources, "restored")["RequestErrors"])
    assert ("Url5xxCount", "ApiHandlerFunction") in watched


@pytest.mark.parametrize("stack", ["rowq", "restored"])
def test_the_dashboard_fits_the_free_tier(resources, stack):
    [board] = properties(resources("AWS::CloudWatch::Dashboard", stack))
    widgets = json.loads(short(board["DashboardBody"]))["widgets"]
    assert sum(len(widget["properties"].get("metrics", [])) for widget in widgets) <= 50


def test_without_monitoring_nothing_is_published_or_watched(template, resources):
    kinds = {each["Type"] for each in template("unwatched")["Resources"].values()}
    assert [kind for kind in kinds if "CloudWatch" in kind or "MetricFilter" in kind] == []
    for function in properties(resources("AWS::Lambda::Function", "unwatched")):
        assert function["Environment"]["Variables"]["POWERTOOLS_METRICS_DISABLED"] == "true"


def test_the_gateways_throttles_are_read_from_fields_that_its_log_has(resources):
    [counter] = properties(resources("AWS::Logs::MetricFilter"))
    [made] = counter["MetricTransformations"]
    assert counter["FilterPattern"] == '{ $.status = "429" }'
    assert made["Dimensions"] == [{"Key": "ApiId", "Value": "$.api"}]
    for stage in properties(resources("AWS::ApiGatewayV2::Stage")):
        log = stage["AccessLogSettings"]
        fields = json.loads(log["Format"])
        assert short(log["DestinationArn"]) == f"{short(counter['LogGroupName'])}.Arn"
        assert (fields["status"], fields["api"]) == ("$context.status", "$context.apiId")
        watched = metrics_of(alarms(resources)["Throttles"])
        assert (made["MetricName"], short(stage["ApiId"])) in watched


def test_a_cap_on_concurrency_has_an_alarm_of_its_own(resources):
    assert "ApiConcurrency" not in alarms(resources)
    alarm = alarms(resources, "restored")["ApiConcurrency"]
    assert (alarm["Metrics"][0]["Expression"], alarm["Threshold"]) == ("100 * m0 / 40", 80)


def test_the_docs_say_what_to_do_about_each_alarm_and_what_they_cost(resources):
    sections = re.findall(r"^### (\w+)$", (DOCS / "guides/operations.md").read_text(), re.MULTILINE)
    assert set(sections) == set(alarms(resources, "restored"))
    billed = sum(len(metrics_of(alarm)) for alarm in alarms(resources).values())
    assert f"{billed} metrics in alarms" in (DOCS / "reference/monitoring.md").read_text()
