"""Reading the counters that the tables' streams feed."""


def counted(dynamodb, queues_table, queue, series="minutes"):
    """How many messages the queue's counters hold: its hours' items have one for each minute."""
    return sum(
        int(value["N"])
        for item in dynamodb.scan(TableName=queues_table, ConsistentRead=True)["Items"]
        if item["p"]["S"].startswith(f"{queue}#") and item["p"]["S"].endswith(series)
        for name, value in item.items()
        if name.isdigit()
    )
