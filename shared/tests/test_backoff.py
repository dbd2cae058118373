from handrail import backoff
from handrail.errors import Unavailable


async def test_a_lasting_outage_is_logged_once_and_a_brief_one_not_at_all(caplog, monkeypatch):
    monkeypatch.setattr(backoff, "backoff", lambda failures: 0)

    async def lines_after(failures):
        outages = [Unavailable("RabbitMQ", "refused")] * failures

        async def attempt():
            if outages:
                raise outages.pop()

        await backoff.retrying(attempt, 600)
        return [record.message for record in caplog.records if record.name == "handrail"]

    assert await lines_after(3) == []
    assert await lines_after(9) == [
        "RabbitMQ is unavailable: refused. Trying again for up to 600 s."
    ]
