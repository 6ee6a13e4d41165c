from tests.engine.conftest import memory, store

__all__ = ["memory", "store"]
