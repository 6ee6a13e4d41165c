"""Lambda entry points. Importing one sets it up, so that its invocations find it warm."""

import logging

# Lambda's runtime writes each record of the log as JSON, with the invocation's id. At DEBUG,
# botocore would log whole requests and answers, and raising a function's log level must be safe.
logging.getLogger("botocore").setLevel(logging.WARNING)
