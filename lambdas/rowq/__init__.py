"""A message queue that speaks Amazon SQS's protocol. Start with `rowq.connect()`."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from rowq.client import *  # noqa: F403
else:
    # The library loads when it is first used, so the engine and the handlers never pay for it.

    def __getattr__(name):
        if name == "aio":
            return import_module("rowq.aio")
        # `from rowq import engine` asks here first, and tools probe for names like `__wrapped__`.
        wanted = (
            name in ("connect", "process_records", "process_span", "__all__") or name[:1].isupper()
        )
        if wanted and hasattr(library := import_module("rowq.client"), name):
            return getattr(library, name)
        raise AttributeError(f"module 'rowq' has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__getattr__("__all__")]
