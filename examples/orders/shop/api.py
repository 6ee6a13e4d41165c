"""The HTTP API. It saves each order and publishes its event in one transaction."""

from contextlib import asynccontextmanager
from typing import Annotated

import boto3
from boto3.dynamodb.conditions import Attr
from fastapi import FastAPI, HTTPException, Path, Request
from pydantic import BaseModel, Field

import rowq.aio
from shop.storage import EVENTS, ORDERS

OrderId = Annotated[str, Path(pattern=r"^[A-Za-z0-9-]{1,64}$")]


class Order(BaseModel):
    item: str = Field(min_length=1, max_length=200)
    country: str = Field(pattern="^[A-Z]{2}$")


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with rowq.aio.connect(direct=True) as client:
        yield {"rowq": client, "orders": boto3.resource("dynamodb").Table(ORDERS)}


app = FastAPI(title="Orders", lifespan=lifespan)


# The caller chooses the id, so it can repeat a request whose response it did not get.
@app.put("/orders/{order_id}", status_code=201)
async def place(order_id: OrderId, details: Order, request: Request):
    order = {"id": order_id, "status": "placed", **details.model_dump()}
    try:
        async with request.state.rowq.transaction() as transaction:
            transaction.put_item(ORDERS, Item=order, ConditionExpression=Attr("id").not_exists())
            transaction.publish(EVENTS, order, attributes={"status": "placed"})
    except rowq.ConditionFailed:
        raise HTTPException(409, "This order has already been placed.") from None
    except rowq.Unavailable:
        raise HTTPException(503, "The order may not have been placed. Try again.") from None
    return order


# boto3 blocks, so this is a plain function, which FastAPI runs on a thread.
@app.get("/orders/{order_id}")
def show(order_id: OrderId, request: Request):
    found = request.state.orders.get_item(Key={"id": order_id}, ConsistentRead=True)
    if "Item" not in found:
        raise HTTPException(404, "There is no such order.")
    return found["Item"]
