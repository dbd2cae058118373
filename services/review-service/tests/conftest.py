import itertools

import pytest

from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from handrail_service.storage.database import connect
from review_desk import REFUNDS, Desk


@pytest.fixture
async def open_desk(environment, serve, token, tmp_path):
    """`await open_desk(toml, at=None, **settings)` serves a replica; `running=url` calls one."""
    desks, numbers = [], itertools.count()

    async def open_desk(config="", at=None, running=None, **settings):
        if running is None:
            path = tmp_path / f"desk-{next(numbers)}.toml"
            path.write_text(config)
            variables = {f"HANDRAIL_{name.upper()}": str(v) for name, v in settings.items()}
            variables = environment | {"HANDRAIL_CONFIG": str(path)} | variables
            app = create_app(ReviewSettings.from_environment(variables))
            desks.append(Desk(await serve(app, at), token))
            desks[-1].file, desks[-1].health = path, app.state.health
        else:
            desks.append(Desk(running, token))
        return desks[-1]

    yield open_desk
    for desk in desks:
        await desk.close()


@pytest.fixture
async def desk(open_desk):
    return await open_desk(REFUNDS)


@pytest.fixture
async def open_sql(database_url):
    connections = []

    async def open_sql():
        connection = await connect(database_url)
        connections.append(connection)
        await connection.execute("SET search_path = handrail_review")
        return connection

    yield open_sql
    for connection in connections:
        connection.terminate()


@pytest.fixture
async def sql(open_sql):
    return await open_sql()


@pytest.fixture
def prints(shell):
    """`await prints(script, desk)` gives what the manual's commands print."""

    async def prints(script, desk):
        return (await shell(script, HANDRAIL_REVIEW_URL=desk.url)).stdout

    return prints
