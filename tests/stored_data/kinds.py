"""Every kind of stored item, by the code that makes its key."""

import ast
import re
from pathlib import Path

import rowq

_EPOCH = r"[\w.-]+#[0-9a-f]+#"
_ROW = "[0-9a-f]{31}"
_ARCHIVE = r"[\w.-]+#archive#[0-9a-f]+#"
_PAYLOAD = r"[\w.-]+#payload#[0-9a-f]+"
_SERIES = ["minutes", "days", "delayed", "parked", "leased", "shifts", "notes", "seconds"]

# For each maker of keys, patterns of `table partition sort`.
KINDS = {
    "access/cache.py key": ["queues #grants .+", "queues #keys .+"],
    "engine/archive/entries.py alias_key": [f"messages {_ARCHIVE}.+ alias"],
    "engine/archive/entries.py entry_key": [
        rf"messages {_ARCHIVE}\d\d? {sort}" for sort in (_ROW, r"\w+\.\w{3}")
    ],
    "engine/archive/writer.py _log_writes": [
        rf"messages {_ARCHIVE}[0-9a-f.]{{12,}} {sort}" for sort in (r"e\w+", r"f\d\d", "r.+")
    ],
    "engine/history/redrive_links.py _key": [f"messages {_EPOCH}.+ redriven"],
    "engine/queues/cleanup_requests.py _key": ["queues #jobs#cleanup .+"],
    "engine/operations/dead_letter.py _alias_key": [f"messages {_EPOCH}.+ alias"],
    "engine/operations/deduplicate.py _claim_keys": [f"dedup {_EPOCH}.+ id"],
    "engine/topics/keys.py claim_key": ["dedup #topic#.+#id#.+ id"],
    "engine/topics/keys.py group_key": ["dedup #topic#.+#group#.+ group"],
    "engine/topics/keys.py topic_key": ["queues #topic#.+# record"],
    "engine/topics/repository.py _writes": ["queues #topics .+"],
    "engine/cron/records.py record_key": ["queues #cron#jobs#.. .+"],
    "engine/cron/records.py content_key": ["queues #cron#messages#.+ .+"],
    "engine/cron/records.py _new_version": ["queues #cron#versions .."],
    "engine/erasure/service.py PLACE": ["queues #jobs#erasure round"],
    "engine/operations/request_attempt_ids.py _key": [f"dedup {_EPOCH}.+ attempt"],
    "engine/operations/replace.py _key": [f"dedup {_EPOCH}.+ latest"],
    "engine/failures/reports.py _key": [rf"messages {_EPOCH}.+ failure\d"],
    "engine/fairness/tenant_lanes.py _key": [rf"dedup {_EPOCH}tenants level\d+"],
    "engine/fifo/log.py key": [
        f"messages {_EPOCH}g\\w+ {sort}" for sort in ("head", "[0-9a-f]+", "x[0-9a-f]+")
    ],
    "engine/groups/group.py __init__": [rf"messages {_EPOCH}h[0-9a-f]{{5}} [0-9a-f]{{16}}"],
    "engine/queues/group_overrides.py _key": [r"messages .+#overrides#\w+ [0-9a-f]{16}"],
    "engine/limits/permits.py __init__": [r"dedup .+#limits#permits \w+\.\w+\.\w+"],
    "engine/limits/token_bucket.py __init__": [r"dedup .+#limits#rate \w+"],
    "engine/queues/index.py _entries": ["queues #queues .+", "queues .+#sources .+"],
    "engine/queues/index.py epoch_ended": ["queues #jobs#ended .+"],
    "engine/tasks/repository.py _key": ["queues .+#moves .+"],
    "engine/tasks/repository.py _recent_key": ["queues #moves#recent .+"],
    "engine/tasks/repository.py _under_way_key": ["queues #moves .+"],
    "engine/operations/payload_references.py _add_reference": [f"messages {_PAYLOAD} m.+"],
    "engine/operations/payload_references.py record_move": [f"messages {_PAYLOAD} q.+"],
    "engine/operations/payload_references.py state_key": [f"messages {_PAYLOAD} state"],
    "engine/queues/repository.py record_key": ["queues .+# record"],
    "engine/timeline/counters.py place": [f"queues {_EPOCH}{series} .+" for series in _SERIES],
    "engine/timeline/rows.py companion_key": [
        f"messages {_EPOCH}{_ROW} {what}" for what in ("body", "locator", "owner")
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
    "webhooks/record.py key_of": ["queues #webhooks .+"],
}
PATTERNS = {pattern for patterns in KINDS.values() for pattern in patterns}
# These only give a key to an item that they have read.
READERS = {
    "engine/archive/event_log.py log_keys",
    "engine/archive/reader.py read_shard",
    # This one only names a blob.
    "engine/archive/entries.py body_key",
    "engine/erasure/payloads.py _read_references",
    "engine/fairness/backlogs.py _waiting",
    "engine/operations/maintenance/service.py _needs_of",
    "engine/standard/iterate.py _one_pass",
    "engine/timeline/counts.py read",
    "engine/timeline/scan.py _read_page",
    "engine/core/queue_type.py pages",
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
