import pytest

from inbox_desk import open_desk


@pytest.fixture
async def desk(serve, environment, token, browser):
    async with open_desk(serve, environment, token, browser) as desk:
        yield desk
