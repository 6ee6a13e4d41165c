"""The service's table and topic. Run this module to create the table."""

import boto3

ORDERS = "orders"
EVENTS = "order-events"


def create_table():
    boto3.resource("dynamodb").create_table(
        TableName=ORDERS,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    ).wait_until_exists()


if __name__ == "__main__":
    create_table()
