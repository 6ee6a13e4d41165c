"""What is typed into the search box: a message's id, `field=value`, or a filter."""

import rowq
from rowq.engine import is_message_id
from rowq_cli.filters import pattern_of


def message_id_in(search: str) -> str | None:
    text = search.strip().lower()
    return text if is_message_id(text) else None


def filter_of(search: str) -> str | None:
    text = search.strip()
    if not text or text.startswith("{"):
        return text or None
    path, equals, value = (part.strip() for part in text.partition("="))
    if not (path and equals):
        raise rowq.InvalidRequest(
            "Search by a message's id, by a field of a JSON body such as order.status=failed, "
            'or by a filter such as {"body": [{"wildcard": "*timeout*"}]} for a text body.'
        )
    return pattern_of(None, ((path, value),))
