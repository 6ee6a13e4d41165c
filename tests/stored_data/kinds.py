"""Every kind of stored item, by the code that makes its key."""

import ast
import re
from pathlib import Path

import rowq

_EPOCH = r"[\w.-]+#[0-9a-f]+#"
_ROW = "[0-9a-f]{31}"

# For each maker of keys, patterns of `table partition sort`.
KINDS = {
    "access/grants.py _key": ["queues #grants .+"],
    "access/issued_keys.py _key": ["queues #keys .+"],
    "engine/dead_letters.py _alias": [f"messages {_EPOCH}.+ alias"],
    "engine/deduplication.py _keys": [f"dedup {_EPOCH}.+ id"],
    "engine/fifo/attempts.py _key": [f"dedup {_EPOCH}.+ attempt"],
    "engine/fifo/log.py key": [
        f"messages {_EPOCH}g\\w+ {sort}" for sort in ("head", "[0-9a-f]+", "x[0-9a-f]+")
    ],
    "engine/listings.py _entries": ["queues #queues .+", "queues .+#sources .+"],
    "engine/moves/tasks.py _key": ["queues .+#moves .+"],
    "engine/moves/tasks.py _under_way": ["queues #moves .+"],
    "engine/records.py record_key": ["queues .+# record"],
    "engine/timeline/counters.py place": [
        f"queues {_EPOCH}{series} .+" for series in ("minutes", "days", "delayed", "parked")
    ],
    "engine/timeline/rows.py companion_key": [
        f"messages {_EPOCH}{_ROW} {what}" for what in ("body", "locator")
    ],
    "engine/timeline/rows.py row_key": [
        rf"visibility [\w-]+#\w+#\d+ {_ROW}",
        rf"visibility [\w-]+#\w+#\d+ \w+\.{_ROW}",
        rf"visibility [\w-]+\.fifo#\w+#\d+ {_ROW}",
    ],
    "handlers/provisioning/keys.py _delivery": ["queues #delivered .+"],
    "handlers/provisioning/requests.py _handle": ["queues #declared#.+ .+"],
    "jobs/queue_gauges.py PROGRESS_KEY": ["queues #survey place"],
    "pump/consumers.py _key": ["queues #consumers .+"],
    "pump/consumers.py trigger": ["visibility .+#bell 0+"],
    "pump/concurrency.py __init__": ["queues #pumps#.+ .+"],
}
PATTERNS = {pattern for patterns in KINDS.values() for pattern in patterns}
# These only give a key to an item that they have read.
READERS = {
    "engine/timeline/census.py read",
    "engine/timeline/scan.py gather",
    "engine/walking.py walk",
    "handlers/stream.py _change",
}


def kind_of(table, partition, sort):
    """An item of no known kind is its own."""
    text = f"{table} {partition} {sort}"
    return next((pattern for pattern in sorted(PATTERNS) if re.fullmatch(pattern, text)), text)


def makers_of_keys():
    """The functions and constants of the library in which there is a `Key(Table...`."""
    root, makers = Path(rowq.__file__).parent, set()
    for path in root.rglob("*.py"):
        if "Key(" not in (source := path.read_text()):
            continue
        top = ast.parse(source).body
        for node in [each for one in top for each in _members(one)]:
            if re.search(r"\bKey\(Table\.", text := ast.unparse(node)):
                name = getattr(node, "name", None) or text.partition(" ")[0]
                makers.add(f"{path.relative_to(root).as_posix()} {name}")
    return makers


def _members(node):
    return node.body if isinstance(node, ast.ClassDef) else [node]
