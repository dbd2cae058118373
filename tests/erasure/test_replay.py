"""What the gateways replay once an erasure is done."""

from tests.erasure.searching import mark
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE


async def test_no_gateway_replays_an_erased_review_or_user(office):
    async def replayed_by(gateway):
        steps = [event.get("node_exec_id") for event in await office.replay(gateway)]
        return [step for step in steps if step in ("mail", "kept")]

    await office.start("review")
    gateway = await office.start_gateway()
    await office.step("kept", input_data={"a": mark("step")})
    await office.ask(SERVICE, "mail", input_data=mark("payload"))

    async def has_both():
        return await replayed_by(gateway) == ["kept", "mail"]

    await eventually(has_both)

    await office.erase(node_exec_id="mail")
    assert await replayed_by(gateway) == ["kept"]

    await office.erase(user_id="alice")
    assert await replayed_by(gateway) == await replayed_by(await office.start_gateway()) == []
