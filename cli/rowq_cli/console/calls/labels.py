"""The settings' names on the page, which are SQS's where SQS has the setting."""

SECTIONS = {
    "Delivery": {
        "lease": "Visibility timeout",
        "retention": "Message retention period",
        "delay": "Delivery delay",
        "max-delay": "Maximum delay",
        "wait": "Receive message wait time",
        "max-size": "Maximum message size",
    },
    "Failures": {
        "dead-letter-queue": "Dead-letter queue",
        "max-receives": "Maximum receives",
        "backoff": "Retry backoff",
    },
    "Limits": {
        "rate-limit": "Rate limit",
        "max-in-flight": "Maximum in flight",
        "group-rate-limit": "Rate limit for each group",
        "group-max-in-flight": "Maximum in flight for each group",
    },
    "Priority and deduplication": {
        "priority-levels": "Priority levels",
        "starvation": "Starvation time",
        "deduplication-window": "Deduplication window",
        "deduplication-mode": "Deduplication mode",
        "content-deduplication": "Content-based deduplication",
    },
    "Lifetime": {"archive": "Archive period", "idle-expiry": "Idle expiry"},
}
LABELS = {name: label for section in SECTIONS.values() for name, label in section.items()}
