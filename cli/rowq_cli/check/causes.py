"""The likely causes of errors that any check can get."""

import rowq
from rowq_cli.check.context import PREFIX

_BY_CODE = {
    "MissingAuthenticationToken": (
        "The request was signed, so its Authorization header was dropped on the way, by API "
        "Gateway or by something in front of it. No key can work here until it gets through. "
        "Meanwhile roles can call the IAM endpoint (try --role), and a sidecar serves any client."
    ),
    "IncompleteSignature": "Something on the way rewrites Authorization or X-Amz-Date.",
    "SignatureDoesNotMatch": (
        "The key's secret is wrong, the region is not the stack's, or this machine's clock is "
        "out. If they are right, something on the way changes the body, the path or a signed "
        "header such as Host."
    ),
    "InvalidClientTokenId": (
        "This service has no such key. It is another deployment's, has been revoked, or is an "
        "IAM key. A changed admin key takes 30 s to apply."
    ),
    "AccessDenied": f"The caller needs the admin right on {PREFIX}*.",
    "RequestThrottled": "DynamoDB is throttling. Look at the tables' throttle metrics.",
    "InvalidAction": "The service is older than this command. Deploy again.",
    "InvalidAttributeName": "The service is older than this command, or is not rowq.",
}


def of(error: rowq.RowqError) -> str | None:
    return _BY_CODE.get(error.code)
