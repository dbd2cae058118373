"""What every actor talks to the cluster through."""

import asyncio
import random
from contextlib import closing, contextmanager
from urllib.parse import urlencode

from tests.chaos.connections import Connections

PATIENCE = 4
LONGEST_EASE = 4
REPEATS_AFTER_A_500 = 3


class Client:
    """Stays with a replica while it answers, and else repeats the request on the other."""

    def __init__(self, cluster, journal, http, chance):
        self.cluster = cluster
        self.journal = journal
        self.chance = chance
        self.admin = cluster.token("operator", role="admin")
        self._http = http
        self._replicas = {service: chance.randrange(2) for service in ("review", "tools")}

    async def send(self, path, token, body=None, wait=0, replica=None, method=None):
        """`path` is what follows /api."""
        service = service_of(path)
        if replica is None:
            # Now and then it moves anyway, or a replica that had failed would stay idle.
            replica = self._replicas[service] + (self.chance.random() < 0.1)
        ease = errors = 0
        while True:
            answer = await self.send_once(path, token, body, wait + ease, replica, method)
            if answer and answer.status == 500 and (errors := errors + 1) <= REPEATS_AFTER_A_500:
                # It is a violation, but no reason to end a long run before its verdict.
                self.expect(answer, 200)
            elif answer and answer.status not in (429, 503):
                self._replicas[service] = replica
                return answer
            self.journal.counts["retry"] += 1
            replica += 1
            await asyncio.sleep(self.chance.uniform(0.1, 0.6) * (1 + ease))
            # On a slow machine, hasty repeats would be most of the load.
            ease = min(ease + 1, LONGEST_EASE)

    async def send_once(self, path, token, body=None, wait=0, replica=0, method=None):
        """None if no answer comes."""
        url = self.cluster.urls(service_of(path))[replica % 2]
        method = method or ("GET" if body is None else "POST")
        try:
            return await self._http.request(
                method, url, f"/api{path}", token, body, PATIENCE + wait
            )
        except OSError:
            return None

    async def pages(self, path, token, **filters):
        found, cursor = [], ""
        while cursor is not None:
            query = urlencode(filters | {"limit": 100} | ({"cursor": cursor} if cursor else {}))
            found.append((await self.send(f"{path}?{query}", token)).json())
            cursor = found[-1]["next_cursor"]
        return found

    async def everything(self, path, **filters):
        pages = await self.pages(path, self.admin, **filters)
        return [item for page in pages for item in page["items"]]

    def expect(self, answer, *statuses):
        """Whether it has the first of these statuses. One that has none of them is noted."""
        if answer.status not in statuses:
            self.journal.note(
                "surprise", text=f"{answer.request}: {answer.status} {answer.content}"
            )
        return answer.status == statuses[0]


async def rest(seconds, until):
    """Wait that long, or `until()`, and return that."""
    for _ in range(round(seconds * 5)):
        if until():
            break
        await asyncio.sleep(0.2)
    return until()


def service_of(path):
    return "tools" if path.startswith("/tools") else "review"


@contextmanager
def connected(cluster, journal, seed):
    with closing(Connections()) as http:
        yield Client(cluster, journal, http, random.Random(seed))
