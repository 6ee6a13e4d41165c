"""AWS's list prices in us-east-1, the model's assumptions, and the price of what has been used."""

from dataclasses import dataclass, field

from rowq_cli.cost import billing

MINUTES_A_MONTH = 730 * 60
MONTH_S = MINUTES_A_MONTH * 60
GB = 1024**3

# Dollars for a million.
GATEWAY_PRICE = 1.00
INVOCATION_PRICE = 0.20
SQS_PRICE = 0.40
SQS_FIFO_PRICE = 0.50
# On arm64, with 512 MB.
INSTANCE_SECOND_PRICE = 0.0000133334 / 2
# Dollars for a GB: of logs taken in, or kept for a month. The tables have continuous backups.
LOG_PRICE = 0.50
TABLE_PRICE = 0.25 + 0.20
BUCKET_PRICE = 0.023
# Dollars a month.
METRIC_PRICE = 0.30
ALARM_METRIC_PRICE = 0.10
DASHBOARD_PRICE = 3.00
SECRETS = 2 * 0.40

# What a deployment has by default, and how many of either kind the free tier covers.
ALARM_METRICS = 20
DEPLOYMENT_METRICS = 2
FREE_METRICS = 10

# Assumed, because only Lambda could say: how long an invocation is billed for.
REQUEST_S = 0.025
BATCH_REQUEST_S = 0.050
STREAM_TRIGGER_S = 0.025
COUNTING_S = TICK_S = 0.2

# The sizes of a request's line in the gateway's log, and of a line of metrics.
ACCESS_LOG_BYTES = 175
METRICS_LINE_BYTES = 340


@dataclass
class Use:
    """All that is billed by use."""

    bill: billing.Bill = field(default_factory=billing.Bill)
    gateway_requests: float = 0
    invocations: float = 0
    instance_s: float = 0
    metrics_bytes: float = 0
    table_byte_s: float = 0
    bucket_byte_s: float = 0

    def invoke(self, times: float, each_s: float) -> None:
        self.invocations += times
        self.instance_s += times * each_s

    def request(self, times: float, each_s: float, *, function_url: bool = False) -> None:
        self.gateway_requests += 0 if function_url else times
        self.invoke(times, each_s)

    def dollars(self, times: float = 1) -> dict[str, float]:
        bill, gb_months = self.bill, 1 / GB / MONTH_S
        units = (
            bill.write_units * billing.WRITE_UNIT_PRICE + bill.read_units * billing.READ_UNIT_PRICE
        )
        log_bytes = self.gateway_requests * ACCESS_LOG_BYTES + self.metrics_bytes
        parts = {
            "gateway": self.gateway_requests * GATEWAY_PRICE / 1e6,
            "Lambda": self.invocations * INVOCATION_PRICE / 1e6
            + self.instance_s * INSTANCE_SECOND_PRICE,
            "tables": units / 1e6 + self.table_byte_s * gb_months * TABLE_PRICE,
            "S3": bill.s3_microdollars / 1e6 + self.bucket_byte_s * gb_months * BUCKET_PRICE,
            "logs": log_bytes / GB * LOG_PRICE,
        }
        return {part: dollars * times for part, dollars in parts.items()}


def request_s(batch: int) -> float:
    """The assumed time of a request, which grows evenly from one message to ten."""
    return REQUEST_S + (BATCH_REQUEST_S - REQUEST_S) * (batch - 1) / 9


def monitoring(queue_metrics: float, *, free_tier: bool) -> float:
    """A month of the alarms, the dashboard, the deployment's metrics and this many of a queue's."""
    free = FREE_METRICS if free_tier else 0
    return (
        (ALARM_METRICS - free) * ALARM_METRIC_PRICE
        + max(0, DEPLOYMENT_METRICS + queue_metrics - free) * METRIC_PRICE
        + (0 if free_tier else DASHBOARD_PRICE)
    )
