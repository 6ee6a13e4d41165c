"""Import this before loading a function into the tests' own process.

Powertools would send every later record of rowq's to the standard output that it saw first, which
pytest closes after each test.
"""

import logging

from rowq.telemetry.logs import logger

logging.getLogger("rowq").removeHandler(logger.registered_handler)
logging.getLogger("rowq").setLevel(logging.NOTSET)

formatter = logger.registered_formatter
