"""The functions' log format.

Powertools attaches its handler to the standard logger that is named after the service. Every module
of rowq logs below that name, so it needs only `logging.getLogger(__name__)`.
"""

import logging

from aws_lambda_powertools import Logger

# Lambda filters a JSON line by its level only if its timestamp follows RFC 3339.
logger = Logger(service="rowq", use_rfc3339=True)

# Adds the invocation's id to each line. An event may hold message bodies and signatures, so it is
# not logged even if POWERTOOLS_LOGGER_LOG_EVENT is set.
log_invocation = logger.inject_lambda_context(log_event=False)

# At DEBUG, botocore would log whole requests and responses, message bodies included.
logging.getLogger("botocore").setLevel(logging.WARNING)
