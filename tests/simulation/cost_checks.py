"""What the calls of a run cost: on average, and each by itself."""

# Far above any budget: it catches a cost that grows with the queue, under every fault at once.
UNITS_PER_OPERATION = 60
# About twice what the dearest message costs in one call: 10 KB, deduplicated, in a transaction.
WRITE_UNITS_PER_MESSAGE = 30
READ_UNITS_PER_MESSAGE = 25
IDLE_RECEIVE_READ_UNITS = 2
# Leased, expired and exhausted rows.
KINDS_OF_OBSTACLE = 3


def too_costly(history, queues):
    if history.cost > UNITS_PER_OPERATION * history.calls:
        yield history.cost, history.calls


def costly_call(history, queues):
    """Without a fault or a race, a call's cost depends on its own messages and not on the queue.

    A receive reads past whatever is in its way, so only its writes are bounded.
    """
    for call in history.operations:
        if call.faults or call.denials or not call.succeeded:
            continue
        if call.kind == "receive":
            rows = len(call.answer) + KINDS_OF_OBSTACLE * history.step_rows
            is_costly = call.write_units > WRITE_UNITS_PER_MESSAGE * rows
        elif call.kind in ("send", "delete", "change", "get", "cancel"):
            messages = len(call.answer) if isinstance(call.answer, list) else 1
            is_costly = (
                call.write_units > WRITE_UNITS_PER_MESSAGE * messages
                or call.read_units > READ_UNITS_PER_MESSAGE * messages
            )
        else:
            continue
        if is_costly and history.ran_alone(call):
            yield call, _cost(call)


def costly_when_idle(history, queues):
    for receive in history.idle_receives:
        if receive.write_units or receive.read_units > IDLE_RECEIVE_READ_UNITS:
            yield receive, _cost(receive)


def _cost(call):
    return f"{call.read_units} read units, {call.write_units} write units"


CHECKS = [too_costly, costly_call, costly_when_idle]
