"""The calls that the page can make. Other actions, such as issuing a key, are out of its reach."""

from rowq_cli.console.calls import messages, queues, redrive, settings
from rowq_cli.console.calls.call import Call

CALLS: dict[str, type[Call]] = {
    call.__name__: call for module in (queues, messages, redrive, settings) for call in module.CALLS
}
