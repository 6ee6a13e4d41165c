"""A blob's name starts with a lifetime class, which selects its S3 lifecycle rule."""

# SQS's longest retention, plus one day for clock errors and calls in progress.
STANDARD = "15d"

# The longer ones are for messages that are scheduled up to a year ahead, or archived, or both.
DAYS = {STANDARD: 15, "45d": 45, "135d": 135, "380d": 380, "750d": 750}


def covering(duration_s: int) -> str:
    """Return the shortest class that lasts at least `duration_s`."""
    return next(name for name, days in DAYS.items() if days * 86_400 >= duration_s)
