"""Gives an execution to each move task that lacks one, and ends those whose execution has died."""

import os

from rowq.handlers.executions import Executions
from rowq.handlers.runtime import engine, session

executions = Executions(engine, session, os.environ["ROWQ_REDRIVE_MACHINE"])
