import json

import pytest

from rowq.engine import Attribute, InvalidParameterValue, Pattern, record_of

BODY = {"order": {"lines": [{"id": 1777, "Paid": False}], "note": 'Café "Noir"\n'}, "a.b": 1.10}
RECORD = record_of(
    "01a2-ff",
    json.dumps(BODY),
    {"tenant": Attribute("String", "Acme"), "blob": Attribute("Binary", b"abc")},
    {"MessageGroupId": "eu-west", "SenderId": "someone"},
) | {"error": "TimeoutError: no answer"}
FOUND = ["LINES", "café", '"noir"', "acm", "01a2-ff", "no answer", "eu-west", "tenant=acme"]
FOUND += ["id=1777", "id = '1777'", "lines.id=1777", "order.lines.paid=false", "a.b=1.1"]
MISSED = ["globex", "someone", "tenant=acm", "id=177", "order.id=1777", "note=1777", "id=", "="]
MISSED += ["01a2"]


def finds(term, record=RECORD):
    return Pattern.parse(json.dumps({"search": [term]}), of_stored=True).matches(record)


@pytest.mark.parametrize("term", FOUND + MISSED)
def test_a_term_is_text_anywhere_or_a_field_at_any_depth(term):
    assert finds(term) == (term in FOUND)


def test_a_text_body_of_the_largest_size_is_searched():
    assert finds("level=warn", record_of("1", "x" * 1_048_000 + " level=WARN", {}, {}))


def test_the_work_on_one_message_is_bounded():
    with pytest.raises(InvalidParameterValue, match="steps"):
        finds("n=1", record_of("1", json.dumps([1] * 300_000), {}, {}))


@pytest.mark.parametrize("terms", ["a", [], [""], [{"prefix": "a"}], {"a": ["b"]}])
def test_it_takes_only_a_list_of_texts(terms):
    with pytest.raises(InvalidParameterValue, match="list of texts"):
        Pattern.parse(json.dumps({"search": terms}), of_stored=True)


def test_a_push_consumers_filter_cannot_search():
    with pytest.raises(InvalidParameterValue, match="a message has only"):
        Pattern.parse('{"search": ["a"]}')
