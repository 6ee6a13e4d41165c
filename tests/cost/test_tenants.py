from benchmarks import fairness


def test_tenants_cost_no_more_than_their_budget():
    assert [str(figure) for figure in fairness.cost_figures(300) if figure.missed] == []
