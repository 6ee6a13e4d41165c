"""The pattern member `search`, which finds a term anywhere in a stored message."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rowq.engine.model.pattern_budget import CHARACTERS_PER_STEP, Budget
from rowq.engine.model.pattern_operators import reject

SEARCH = "search"
_VALUES_PER_STEP = 2
_CONSTANTS = {True: "true", False: "false", None: "null"}

# The names that lead to a value, and the value as text.
_Field = tuple[tuple[str, ...], str]


def search_test(terms: Any) -> Callable[[Any, Budget], bool]:
    """The test takes a record whose `text` is the body, and whose "body" is the decoded body."""
    if not (isinstance(terms, list) and terms and all(isinstance(t, str) and t for t in terms)):
        reject(SEARCH, 'it takes a list of texts, such as ["timeout", "tenant=acme"]')
    lowered = [term.lower() for term in terms]
    return lambda record, budget: any(_has(record, term, budget) for term in lowered)


def _has(record: Any, term: str, budget: Budget) -> bool:
    labelled = [*_labelled(record)]
    texts = [record.text, record.get("error", ""), *(value for _, value in labelled)]
    budget.spend(len(texts) + 2 * sum(map(len, texts)) // CHARACTERS_PER_STEP)
    body, *others = (text.lower() for text in texts)
    # An id must match whole, because a short term is part of many random ids.
    ids = record["messageId"], record["attributes"].get("MessageDeduplicationId", "").lower()
    if term in ids or any(term in text for text in (body, *others)):
        return True

    name, _, wanted = (part.strip() for part in term.partition("="))
    path, wanted = tuple(name.split(".")), wanted.strip("\"'")

    def is_match(field: _Field) -> bool:
        names, value = field[0], field[1].lower()
        is_named = names[-len(path) :] == path or names[-1:] == (name,)
        return term in value or (is_named and bool(wanted) and value == wanted)

    if any(map(is_match, labelled)):
        return True
    # Decoding is slow. It can only find what JSON has escaped, or a field that has the value.
    may_match = "\\" in body or (bool(wanted) and wanted in body)
    return may_match and any(map(is_match, _leaves(record["body"], budget)))


def _labelled(record: Mapping[str, Any]) -> Iterator[_Field]:
    for name, attribute in record["messageAttributes"].items():
        yield (name.lower(),), attribute.get("stringValue", "")
    yield ("messagegroupid",), record["attributes"].get("MessageGroupId", "")


def _leaves(body: Any, budget: Budget) -> Iterator[_Field]:
    """Yield every scalar of a decoded body, in which numbers are still bytes."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), body)]
    while pending:
        names, value = pending.pop()
        if isinstance(value, dict):
            budget.spend(len(value) * (1 + len(names) // CHARACTERS_PER_STEP))
            pending += [((*names, name.lower()), inner) for name, inner in value.items()]
        elif isinstance(value, list):
            budget.spend(len(value) // _VALUES_PER_STEP)
            pending += [(names, inner) for inner in value]
        elif isinstance(value, bytes):
            yield names, value.decode()
        else:
            yield names, value if isinstance(value, str) else _CONSTANTS[value]
