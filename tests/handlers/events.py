"""Events and contexts in the form that AWS gives them."""

import json
import time
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import urlencode

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from rowq.protocol.actions import BY_NAME

KEY_API_ID = "a1b2c3d4e5"
HOST = f"{KEY_API_ID}.execute-api.us-east-1.amazonaws.com"
IAM_API_ID = "f6g7h8i9j0"
ACCOUNT = "123456789012"
KEY = {"id": "ROWQADMIN", "secret": "the-admin-secret"}
REQUEST_ID = "JKJaXmPLvHcESHA="
MACHINE = f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:redrive"
ADMIN_KEY_SECRET = "admin-key"
KEY_ROOT_SECRET = "key-root"
# What the stack gives the API function, but for the tables and the bucket.
API_ENVIRONMENT = {
    "ROWQ_DEPLOYMENT": "staging",
    "ROWQ_ACCOUNT": ACCOUNT,
    "ROWQ_ADMIN_KEY_SECRET": ADMIN_KEY_SECRET,
    "ROWQ_KEY_ROOT_SECRET": KEY_ROOT_SECRET,
    "ROWQ_KEY_API_ID": KEY_API_ID,
    "ROWQ_REDRIVE_MACHINE": MACHINE,
}


@dataclass
class Context:
    remaining_ms: int = 29_000
    function_name = "rowq-function"
    memory_limit_in_mb = 512
    invoked_function_arn = f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:rowq-function"
    aws_request_id = "52fdfc07-2182-154f-163f-5f0f9a621d72"

    def get_remaining_time_in_millis(self):
        return self.remaining_ms


def json_event(action, members, **options):
    target = BY_NAME[action].operation.target if action in BY_NAME else f"AmazonSQS.{action}"
    headers = {"content-type": "application/x-amz-json-1.0", "x-amz-target": target}
    return http_event(headers=headers, body=json.dumps(members).encode(), **options)


def form_event(action, members, **options):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    body = urlencode({"Action": action, **members}).encode()
    return http_event(headers=headers, body=body, **options)


def http_event(
    *,
    method="POST",
    path="/",
    query="",
    headers=None,
    body=b"",
    key=KEY,
    region="us-east-1",
    host=HOST,
):
    request = AWSRequest(method, f"https://{host}{path}?{query}", headers, body)
    if key:
        SigV4Auth(Credentials(key["id"], key["secret"]), "sqs", region).add_auth(request)
    added = {
        "host": host,
        "content-length": str(len(body)),
        "x-amzn-trace-id": "Root=1-5e6722a7-cc56xmpl46db7ae02d4da47e",
        "x-forwarded-for": "192.0.2.1",
        "x-forwarded-port": "443",
        "x-forwarded-proto": "https",
    }
    event = {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "headers": {name.lower(): value for name, value in request.headers.items()} | added,
        "requestContext": {
            "accountId": ACCOUNT,
            "apiId": KEY_API_ID,
            "domainName": HOST,
            "http": {"method": method, "path": path, "sourceIp": "192.0.2.1"},
            "requestId": REQUEST_ID,
            "routeKey": "$default",
            "stage": "$default",
            "timeEpoch": int(time.time() * 1000),
        },
        "isBase64Encoded": bool(body),
    }
    return event | ({"body": b64encode(body).decode()} if body else {})


def stream_event(*changes):
    """Each change is a pair of items, before and after, as boto3 gives them or None."""
    records = [
        {
            "eventName": "MODIFY" if before and after else "INSERT" if after else "REMOVE",
            "eventSource": "aws:dynamodb",
            "dynamodb": {
                "Keys": {name: (before or after)[name] for name in ("p", "s")},
                **({"OldImage": before} if before else {}),
                **({"NewImage": after} if after else {}),
                "StreamViewType": "NEW_AND_OLD_IMAGES",
            },
        }
        for before, after in changes
    ]
    return json.loads(json.dumps({"Records": records}, default=lambda b: b64encode(b).decode()))
