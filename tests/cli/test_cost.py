import pytest

from tests.rig.docs import snippets


def test_the_page_shows_what_the_command_prints(run):
    (session,) = snippets("reference/performance.md#your-own-estimate", "console")
    line, printed = session.removeprefix("$ rowq ").split("\n", 1)
    assert run(line).stdout == printed


def test_a_busy_queue_costs_what_the_prices_add_up_to(run):
    bill = run.json("cost 100/s --consumer sqs-client")
    assert bill["messages"] == 262_800_000
    # Three requests for each message, and three write units and a read unit.
    assert bill["gateway"] == 788.40
    assert bill["tables"] == pytest.approx(262.8 * (3 * 0.625 + 0.125), rel=0.01)
    assert bill["sqs"] == pytest.approx(262.8 * 3 * 0.40, abs=0.1)


@pytest.mark.parametrize(
    ("options", "part", "factor"),
    [
        ("--function-url", "gateway", 0),
        ("--consumer direct", "gateway", 0),
        ("--consumer push", "gateway", 1 / 3),
        ("--batch 10", "gateway", 1 / 10),
        ("--transactions", "tables", 4.2 / 3.2),
        ("--fifo", "tables", 14 / 3.2),
        ("--size 1KiB", "tables", 5.4 / 3.2),
        ("--no-monitoring", "monitoring", 0),
    ],
)
def test_each_option_changes_its_part_of_the_bill(run, options, part, factor):
    plain, changed = run.json("cost 100/s"), run.json(f"cost 100/s {options}")
    assert changed[part] == pytest.approx(plain[part] * factor, rel=0.03)


def test_an_idle_deployment_keeps_to_its_targets(run):
    idle = "cost 0/s --consumer push"
    assert run.json(f"{idle} --free-tier")["rowq"] <= 2
    assert run.json(f"{idle} --no-monitoring")["rowq"] <= 1
    assert run.json("cost 0/s")["rowq"] - run.json(idle)["rowq"] <= 5


def test_a_rate_can_be_written_in_several_ways(run):
    rates = ["2M/month", "2,000,000/month", "'2000 k/MONTH'"]
    assert {run.json(f"cost {rate}")["messages"] for rate in rates} == {2_000_000}


def test_a_period_can_be_shortened(run):
    rates = ["1/sec", "60/m", "60/min", "3600/h", "86400/d", "604800/week"]
    assert {run.json(f"cost {rate}")["messages"] for rate in rates} == {2_628_000}


def test_a_queues_metrics_are_billed_only_for_the_hours_with_traffic(run):
    rates = ["0/s", "1/month", "12/day", "1/hour"]
    bills = [run.json(f"cost {rate} --consumer push")["monitoring"] for rate in rates]
    assert bills == [5.60, 5.60, 6.95, 8.30]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("10", "such as 10/s"),
        ("10/s --size big", "such as 200"),
        ("10/s --size 3GiB", "to 1 MiB"),
        ("10/s --consumer push --pollers 5", "Remove --pollers"),
        ("10/s --consumer direct --function-url", "Remove --function-url"),
        ("10/s --size 0", "from 1 byte"),
        ("10/s --size 200KiB --batch 10", "a whole batch"),
    ],
)
def test_bad_input_is_refused_with_the_cause(run, line, words):
    assert words in run.error(f"cost {line}", status=2)
