"""The `breadth` benchmark is too slow to run with the tests, so this keeps its cases working."""

from benchmarks.breadth import INTERFACES
from benchmarks.breadth.site import SIZES, site


def test_every_case_succeeds_through_its_interface_on_the_smallest_service():
    failures = {}
    with site(SIZES[0]) as service:
        for interface in INTERFACES:
            for case in interface.cases:
                try:
                    interface.ready(service, case.action, case.prepare(service))()
                except Exception as error:
                    failures[f"{interface.name}: {case.name}"] = error
    assert failures == {}
