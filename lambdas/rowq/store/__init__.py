"""The storage interface, modelled on DynamoDB. The implementations are not imported here."""

from rowq.store.conditions import ALWAYS, Absent, AllOf, AtLeast, AtMost, Condition, Equals, Exists
from rowq.store.errors import (
    ConditionFailed,
    Conflict,
    DiskFull,
    MissingFeature,
    NewerFormat,
    StoreError,
    Throttled,
    Uncertain,
    Unfinished,
)
from rowq.store.interface import Blob, KeyPage, Page, Store, Traits
from rowq.store.items import EXPIRES, PARTITION, SORT, Item, Key, Table, Value
from rowq.store.writes import Action, Check, Delete, Put, Update, UserWrite, Write
