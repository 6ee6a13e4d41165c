"""The store on DynamoDB and S3, which many processes can share."""

from rowq.store.dynamodb.errors import Denied, Malformed, Missing
from rowq.store.dynamodb.store import DynamoStore
from rowq.store.dynamodb.values import item_from_wire
