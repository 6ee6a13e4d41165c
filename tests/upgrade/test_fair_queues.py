"""Release 0.1.0 hashes tenants into lanes, and knows nothing of floods."""

TENANTS = "abcdefgh"


async def test_neither_version_misses_the_others_tenants(pair):
    first, second = pair
    await first.create("jobs")
    for version in pair * 3:
        await version.send("jobs", *["noise"] * 10, group_id="noisy")
    for tenant in TENANTS:
        await first.send("jobs", tenant, group_id=tenant)
    assert sorted(await second.drain("jobs")) == [*TENANTS, *["noise"] * 60]


async def test_a_flood_from_the_release_holds_up_no_tenant_of_todays_code(versions, clock):
    old, new = versions.old, versions.new
    await old.create("jobs")
    # These three are hashed to the lanes that quiet tenants would use first.
    for flood in "bea":
        for _ in range(4):
            await old.send("jobs", *["noise"] * 10, group_id=flood)
    clock.advance(2_000)
    await new.send("jobs", "quiet", group_id="quiet")
    received = [each.body for _ in range(2) for each in await new.engine.receive("jobs")]
    assert "quiet" in received
