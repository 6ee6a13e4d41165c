"""`RetryBackoff`: the extra time that a message stays hidden after each lease ends."""

import math
from typing import NamedTuple

from rowq.engine.model import json_settings

MAX_BACKOFF_S = 43_200
MAX_MULTIPLIER = 100
JITTER = 0.1

_NAMES = ("initialSeconds", "multiplier", "maximumSeconds")


class Backoff(NamedTuple):
    initial_s: float
    multiplier: float
    maximum_s: float

    @classmethod
    def parse(cls, text: str) -> "Backoff":
        found = json_settings.read(text, required=_NAMES)
        if not all(type(value) in (int, float) for value in found.values()):
            raise ValueError("Each of its values must be a number.")
        backoff = cls(*(found[name] for name in _NAMES))
        if not 1 <= backoff.initial_s <= backoff.maximum_s <= MAX_BACKOFF_S:
            raise ValueError(f"1 <= initialSeconds <= maximumSeconds <= {MAX_BACKOFF_S} must hold.")
        if not 1 <= backoff.multiplier <= MAX_MULTIPLIER:
            raise ValueError(f"The multiplier must be from 1 to {MAX_MULTIPLIER}.")
        return backoff

    def to_json(self) -> str:
        return json_settings.write(dict(zip(_NAMES, self, strict=True)))

    def after_ms(self, receives: int, random_fraction: float) -> int:
        # Logarithms avoid an overflow of the power when a message has very many receives.
        growth = min((receives - 1) * math.log(self.multiplier), math.log(MAX_BACKOFF_S))
        wait_s = min(self.initial_s * math.exp(growth), self.maximum_s)
        return round(wait_s * 1000 * (1 + JITTER * random_fraction))
