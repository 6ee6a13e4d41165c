"""Errors that differ only in their details have one cause, and no others do."""

import json
import string
import uuid
from random import Random

import pytest

from rowq.client.error_text import error_text
from rowq.engine import MAX_ERROR_BYTES, InvalidParameterValue, Pattern, cause_of, cut_error

PYTHON_STACK = (
    'Traceback (most recent call last):\n  File "/app/jobs.py", line {n}, in run\n    go()\n'
)
JAVA_STACK = "\n\tat com.shop.Orders.save(Orders.java:{n})\n\t... {n} more\n"
JAVA_WRAPPER = f"org.springframework.dao.DataAccessException: could not save{JAVA_STACK}Caused by: "

# Each is a cause of its own.
ERRORS = [
    "KeyError: 'email'\n\n" + PYTHON_STACK + "KeyError: 'email'",
    PYTHON_STACK + "KeyError: 'sku'",
    PYTHON_STACK + "KeyError: 'sku'\n\nDuring handling of the above exception, another exception "
    "occurred:\n\n" + PYTHON_STACK + "shop.errors.UnknownProduct: {upper}",
    "KeyError: {n}",
    "ValueError: invalid literal for int() with base 10: '{word}'",
    "ValueError: time data '{word}' does not match format '%Y-%m-%d'",
    "JSONDecodeError: Expecting value: line 1 column {n} (char {n})",
    "UnicodeDecodeError: 'utf-8' codec can't decode byte 0x{byte} in position {n}: invalid start",
    "HTTPError: 404 Client Error: Not Found for url: https://api.shop.test/v1/orders/{uuid}",
    "HTTPError: 429 Client Error: Too Many Requests for url: https://api.shop.test/s?q={word}&n=1",
    "ConnectionError: HTTPSConnectionPool(host='api.shop.test', port=443): <urllib3.connection."
    "HTTPSConnection object at 0x7f{hex}>: [Errno 111] Connection refused",
    "ConnectionError: HTTPSConnectionPool(host='api.bank.test', port=443): <urllib3.connection."
    "HTTPSConnection object at 0x7f{hex}>: [Errno 111] Connection refused",
    "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/tmp{word}/out.pdf'",
    'psycopg2.errors.UniqueViolation: duplicate key value violates unique constraint "users_name"'
    "\nDETAIL:  Key (name)=({word}) already exists.",
    "ValidationError: 1 validation error for Order\ntotal\n  Input should be a valid number "
    "[type=float_parsing, input_value='{word}', input_type=str]",
    "ValidationError: 1 validation error for Order\nemail\n  Field required "
    "[type=missing, input_value={{'name': '{word}'}}, input_type=dict]",
    "ClientError: An error occurred (403) when calling the HeadObject operation: Forbidden",
    "ClientError: An error occurred (404) when calling the HeadObject operation: Forbidden",
    "InvalidRequestError: Request req_{token}: No such customer: 'cus_{token}'",
    "InvalidRequestError: Request req_{token}: No such customer: 'acct_{token}'",
    "SMTPRecipientsRefused: {{'{word}@{word}.test': (550, b'No such user')}}",
    "Balance of user{n} is {signed}, expected one of [{numbers}]",
    "Token expired at {date}, in commit {hex}",
    "Token expired on {http_date}",
    "{date} {uuid} Task timed out after {n}.00 seconds",
    "TypeError: Cannot read properties of undefined (reading 'id')\n    at f (/app/a.js:{n}:{n})",
    "TypeError: Cannot read properties of undefined (reading 'name')\n    at f (/app/a.js:{n}:7)",
    "Error: connect ECONNREFUSED {address}:{n}\n    at TCPConnectWrap (node:net:{n}:16)",
    "Error: connect ETIMEDOUT {address}:{n}",
    "AxiosError: Request failed with status code 500",
    "AxiosError: Request failed with status code 401",
    "SyntaxError: Unexpected token '<', \"<{word}\"... is not valid JSON",
    'Exception in thread "{word}" java.lang.NumberFormatException: For input string: "{word}"'
    + JAVA_STACK,
    JAVA_WRAPPER + "java.sql.SQLException: Duplicate entry '{word}' for key 'PRIMARY'" + JAVA_STACK,
    JAVA_WRAPPER + "java.sql.SQLException: ORA-00942: failed" + JAVA_STACK,
    JAVA_WRAPPER + "java.sql.SQLException: ORA-01017: failed" + JAVA_STACK,
    JAVA_WRAPPER + "java.net.SocketTimeoutException: timed out after {n}ms" + JAVA_STACK,
    "software.amazon.awssdk.services.s3.model.S3Exception: Access Denied (Service: S3, "
    "Status Code: 403, Request ID: {upper}, Extended Request ID: {base64})",
    "java.lang.IllegalStateException: com.shop.Order@{hex} is closed",
    "注文{n}が見つかりません",
    "注文{n}の在庫がありません",
    "用户{word}@shop.test不存在",
    "用户{word}@shop.test已被禁用",
    "任务{uuid}超时",
    "주문{n}을 찾을 수 없습니다",
]


class Details(dict):
    def __init__(self, seed):
        self.rng = Random(seed)

    def __missing__(self, kind):
        rng = self.rng

        def text(alphabet, length):
            return "".join(rng.choices(alphabet, k=length))

        letters_and_digits = string.ascii_letters + string.digits
        day, month = rng.randint(1, 28), rng.choice(["Jan", "May", "Dec"])
        return {
            "n": rng.randrange(10 ** rng.randint(1, 5)),
            "signed": round(rng.uniform(-99, 99), 2),
            "numbers": ", ".join(text(string.digits, 2) for _ in range(rng.randint(1, 4))),
            "word": text(string.ascii_lowercase, 6),
            "byte": text("0123456789abcdef", 2),
            "hex": text("0123456789abcdef", 8),
            "token": text(letters_and_digits, 14),
            "upper": text(string.ascii_uppercase + string.digits, 16),
            "base64": text(letters_and_digits + "+/", 75) + "=",
            "uuid": uuid.UUID(int=rng.getrandbits(128)),
            "address": rng.choice([f"10.0.{day}.7", f"2600:1f18::{day:x}", "::1"]),
            "date": f"2027-01-{day:02}T10:{day:02}:00.{day}Z",
            "http_date": f"{rng.choice(['Mon', 'Fri'])}, {day:02} {month} 2027 10:{day:02}:00 GMT",
        }[kind]


@pytest.mark.parametrize("template", ERRORS, ids=range(len(ERRORS)))
def test_errors_that_differ_only_in_their_details_have_one_cause(template):
    causes = {cause_of(template.format_map(Details(seed))) for seed in range(200)}
    assert len(causes) == 1, causes


def test_different_errors_have_different_causes():
    causes = [cause_of(template.format_map(Details(0))) for template in ERRORS]
    assert len(set(causes)) == len(ERRORS)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("No such customer: cus_9s6XKzkNRiz8i3", "No such customer: cus_<*>"),
        ("Error: connect ECONNREFUSED 10.0.3.17:5432", "Error: connect ECONNREFUSED <*>"),
        ("Order 1042 failed with status code 503", "Order <*> failed with status code 503"),
        ("Timeout after 503 ms in XMLHttpRequest", "Timeout after <*> ms in XMLHttpRequest"),
        ("ProvisionedThroughputExceeded in S3", "ProvisionedThroughputExceeded in S3"),
        (json.dumps({"errorType": "KeyError", "errorMessage": "'a'"}), "KeyError: 'a'"),
        ("\x1b[1;31mTimeout\x1b[0m after 5 s", "Timeout after <*> s"),
        ("{ not JSON", "{ not JSON"),
        ("", ""),
    ],
)
def test_a_cause_reads_as_its_error_does(error, cause):
    assert cause_of(error) == cause


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_an_exception_group_has_the_cause_of_the_exception_in_it(depth):
    error = KeyError("sku")
    for _ in range(depth):
        error = ExceptionGroup("unhandled errors in a TaskGroup", [error, OSError()])
    assert cause_of(error_text(error)) == "KeyError: 'sku'"


def test_nearly_every_random_id_is_masked_even_without_a_prefix():
    causes = [cause_of(Details(seed)["token"]) for seed in range(2_000)]
    assert causes.count("<*>") >= 0.98 * len(causes)


def test_a_long_traceback_keeps_its_exception():
    frames = '  File "/app/é.py", line 1, in run\n    run()\n' * 500
    error = cut_error(f"Traceback (most recent call last):\n{frames}RecursionError: too deep")
    assert MAX_ERROR_BYTES - 4 <= len(error.encode()) <= MAX_ERROR_BYTES
    assert cause_of(error) == "RecursionError: too deep"


@pytest.mark.parametrize(
    "text", ['{"error": ["x"]}', '{"$or": [{"body": ["x"]}, {"cause": ["x"]}]}']
)
def test_only_a_filter_of_stored_messages_can_name_a_failure(text):
    """A push consumer deletes what its filter does not match, and has no failures to match."""
    assert Pattern.parse(text, of_stored=True).names_failures
    with pytest.raises(InvalidParameterValue, match="a message has only"):
        Pattern.parse(text)
