"""A search for a mention among few stored reviews and among many, and decisions meanwhile.

It must find exactly the 100 planted runs. The stored reviews have no audit records or steps, and
the search rests for two thirds of its time.
"""

from benchmarks.reviews import meanwhile
from benchmarks.reviews.load import Caller, approval, request_body
from benchmarks.reviews.seeding import seed
from benchmarks.reviews.servers import Servers
from benchmarks.table import print_table
from handrail_service.storage.connecting import connect

MENTIONS = 100


async def measure(servers: Servers, many: int) -> None:
    rows = [[f"{count:,}", *await _search(servers, count)] for count in (many // 10, many)]
    print_table(["Reviews searched", *meanwhile.TITLES], rows)


async def _search(servers: Servers, count: int) -> list[str]:
    url = await servers.database(f"mentions_{count}")
    await servers.forget_events()
    async with servers.service(url) as service, Caller(service.port) as link:
        await link.call(servers.key, "/request", body := request_body("refund"))
        await link.call(servers.reviewer, "/action", approval(body["node_exec_id"]))
    # The rest name a customer whose number begins with hers.
    customer = f"CASE WHEN n % {count // MENTIONS} = 1 THEN 'Cust-7' ELSE 'cust-7' || n END"
    payload = f"replace(original_payload::text, 'EUR', {customer})::json"
    await seed(url, count, {"original_payload": payload})

    await servers.forget_events()
    async with servers.service(url) as service:
        cells = await meanwhile.watch(servers, service, "erase", "--mentioning", "cust-7")
    connection = await connect(url)
    found = await connection.fetchval("SELECT count(*) FROM handrail_review.mention_runs")
    await connection.close()
    if found != MENTIONS:
        raise RuntimeError(f"The search found {found} runs, not {MENTIONS}")
    return cells
