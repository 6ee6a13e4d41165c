from unittest.mock import AsyncMock

from shop import workers

BOOK = {"item": "book", "country": "DE"}


async def test_an_order_is_shipped_and_its_customer_is_told(http, drain, capsys):
    assert http.put("/orders/1", json=BOOK).status_code == 201
    assert http.get("/orders/1").json()["status"] == "placed"

    await drain(workers.ship, "shipping")
    assert http.get("/orders/1").json()["carrier"] == "DHL"

    await drain(workers.send_email, "emails")
    emails = sorted(capsys.readouterr().out.splitlines())
    assert emails == ["Order 1 has been placed.", "Order 1 has been shipped."]


def test_a_repeated_request_publishes_nothing(http, rowq_direct):
    assert [http.put("/orders/1", json=BOOK).status_code for _ in range(2)] == [201, 409]
    assert rowq_direct.queue("shipping").counts().available == 1
    assert rowq_direct.queue("emails").counts().available == 1


def test_an_invalid_order_is_not_saved(http):
    assert http.put("/orders/1", json={"item": "book"}).status_code == 422
    assert http.get("/orders/1").status_code == 404


async def test_shipping_is_retried_after_an_outage(http, drain, rowq_server, monkeypatch):
    monkeypatch.setattr(workers, "choose_carrier", AsyncMock(side_effect=[TimeoutError, "DHL"]))
    http.put("/orders/1", json=BOOK)

    assert len((await drain(workers.ship, "shipping")).failed) == 1
    assert http.get("/orders/1").json()["status"] == "placed"

    rowq_server.advance(30)
    await drain(workers.ship, "shipping")
    assert http.get("/orders/1").json()["status"] == "shipped"


async def test_an_order_without_a_carrier_is_set_aside(http, drain, rowq_direct):
    http.put("/orders/1", json=BOOK | {"country": "AQ"})
    await drain(workers.ship, "shipping")

    [letter] = rowq_direct.queue("shipping-failed").peek()
    assert "No carrier serves AQ." in letter.failures[-1].error
