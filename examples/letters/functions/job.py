"""The format of a job, which the endpoint and the worker share."""

import json
import re
from typing import NamedTuple

MAX_CHARACTERS = 10_000

_TEMPLATE = re.compile(r"[a-z0-9-]{1,64}")


class Job(NamedTuple):
    template: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Job":
        """Raises ValueError, with a reason that the sender may be shown."""
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"A job has at most {MAX_CHARACTERS} characters.")
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            raise ValueError("A job is JSON.") from None
        match fields:
            case {"template": str(template), "name": str(name)} if name.isprintable():
                if not _TEMPLATE.fullmatch(template):
                    raise ValueError("A template is named by 1 to 64 of a-z, 0-9 and -.")
                return cls(template, name)
        raise ValueError('A job is {"template": "...", "name": "..."}, with a printable name.')
