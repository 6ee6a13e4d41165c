"""The background jobs. The tick, the local server and the test fixture all run this one list."""

from rowq.jobs.catalog import Host, Job, background_jobs
from rowq.jobs.runners import run_concurrently, run_in_order, run_periodically
