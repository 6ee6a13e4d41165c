from benchmarks import features, load


def test_the_budgets_under_load_hold_on_a_small_scale():
    figures = load.figures(400, backlog=500, in_flight=300)
    assert [str(figure) for figure in figures if figure.missed] == []


def test_the_budgets_of_the_features_hold_on_a_small_scale():
    figures = features.figures(100, backlog=200)
    assert [str(figure) for figure in figures if figure.missed] == []
