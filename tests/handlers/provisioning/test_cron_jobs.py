from tests.handlers.cloudformation import queue


def cron_job(**changes):
    job = {
        "name": "daily",
        "expression": "@daily",
        "body": "hi",
        "time_zone": "UTC",
        "attributes": {"a": ["String", "b"]},
        "missed": "once",
    }
    return {"queue": "jobs", "job": job | changes}


def test_a_job_follows_its_resource(site):
    def stored():
        return site.run(site.engine.cron.get("jobs", "daily"))

    site.create("Queue", queue())
    resource = site.create("CronJob", cron_job(paused=True), "Daily")
    assert (stored().job.paused, stored().job.attributes) == (True, {"a": ("String", "b")})
    resource.update(cron_job(body="new"))
    assert (stored().job.paused, stored().job.body) == (False, "new")
    resource.update(cron_job(expression="0 0 30 2 *"))
    assert "can never fire" in resource.failure
    resource.roll_back()
    resource.delete()
    assert stored() is None
