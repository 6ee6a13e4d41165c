import json

from rowq.store.payloads import DAYS


def lifecycle_rules(resources, bucket):
    [found] = [each for name, each in resources("AWS::S3::Bucket").items() if bucket in name]
    return found["Properties"]["LifecycleConfiguration"]["Rules"]


def test_a_payload_expires_by_its_tag_and_by_nothing_else(resources):
    rules = lifecycle_rules(resources, "Bodies")
    assert [
        (rule["TagFilters"], rule["ExpirationInDays"])
        for rule in rules
        if "payloads/".startswith(rule.get("Prefix", ""))
    ] == [([{"Key": "rowq-days", "Value": str(days)}], days) for days in DAYS]


def test_the_extended_clients_bucket_outlasts_a_schedule_and_drops_broken_uploads(resources):
    [rule] = lifecycle_rules(resources, "ExtendedClient")
    assert rule["ExpirationInDays"] > 365 + 3 * 14
    assert rule["AbortIncompleteMultipartUpload"] == {"DaysAfterInitiation": 1}


def test_no_role_of_the_service_reaches_the_extended_clients_bucket(resources):
    assert "ExtendedClient" not in json.dumps(resources("AWS::IAM::Policy"))
