"""The pump starter that the stream trigger and the tick both use."""

import os
from functools import partial
from random import Random

from rowq.handlers.shared.runtime import engine, session
from rowq.pump.invoker import Invoker
from rowq.pump.starter import PumpStarter

_invoke = partial(Invoker(session, read_timeout_s=3).start, os.environ["ROWQ_PUMP_FUNCTION"])
starter = PumpStarter(engine, _invoke, Random())
