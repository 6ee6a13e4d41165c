"""`rowq groups`, `rowq group`, and the library's methods behind them."""


def test_a_group_is_limited_listed_and_reset(run, client):
    run("create exports --group-max-in-flight 1 --group-rate-limit 100/m,10")
    exports = client.queue("exports")
    for group in "aaab":
        exports.send("export", group_id=group)
    assert len(exports.receive(10, wait=0)) == 2
    assert "group-max-in-flight\n" in run("show exports").stdout
    shown = run("group exports a --pause --rate-limit 5/s --max-in-flight 2").stdout
    assert "GroupPaused" in shown
    assert "paused, rate-limit 5/s, max-in-flight 2" in shown
    first, second = run.json("groups exports")
    assert (first["id"], first["available"], first["in_flight"], second["id"]) == ("a", 2, 1, "b")
    assert first["rate_limit"] == {"limit": 5, "periodSeconds": 1}
    assert run.json("group exports a --reset")["held_back_by"] == ["GroupMaxInFlight"]
    assert "not a rate" in run.error("group exports a --rate-limit fast", 2)


def test_the_library_ranks_the_groups_of_all_pages(client, monkeypatch):
    monkeypatch.setattr("rowq.engine.groups.status.RANKED_ROWS", 2)
    exports = client.create_queue("exports", GroupMaxInFlight=1)
    for group in "abbcdeee":
        exports.send("export", group_id=group)
    assert [(each.id, each.available) for each in exports.groups(2)] == [("e", 3), ("b", 2)]


def test_removing_the_last_group_limit_of_a_queue_with_messages_is_confirmed(run, client):
    run("create exports --group-max-in-flight 1 --group-rate-limit 100/m")
    client.queue("exports").send("job", group_id="acme")
    run("configure exports --set GroupRateLimit=")
    last = "configure exports --set GroupMaxInFlight="
    assert "any paused group will deliver again" in run.error(last, status=2)
    assert client.queue("exports").attributes()["GroupMaxInFlight"] == "1"
    run(f"{last} --yes")
