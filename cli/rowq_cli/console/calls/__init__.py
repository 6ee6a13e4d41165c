"""The calls that the page can make. Other actions, such as issuing a key, are out of its reach."""

from rowq_cli.console.calls import (
    cron,
    groups,
    messages,
    queues,
    send,
    settings,
    tasks,
    topics,
    webhooks,
)
from rowq_cli.console.calls.call import Call, QueueCall

_DEFINED = [*Call.__subclasses__(), *QueueCall.__subclasses__()]
CALLS = {call.__name__: call for call in _DEFINED if call is not QueueCall}
