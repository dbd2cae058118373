"""A generator that a tool returns is still the tool's code."""

import json
import threading

import pytest

from handrail.models import ChatSession
from handrail.tools import ToolError, tool


def rows(error):
    yield threading.current_thread() is threading.main_thread()
    if error:
        raise error


async def later_rows(error):
    for each in rows(error):
        yield each


async def output_of(make, error, **attributes):
    @tool(**attributes)
    def export():
        return make(error)

    return json.loads((await export.execute("alice", ChatSession(session_id="s"), "c")).output)


@pytest.mark.parametrize("make", [rows, later_rows, lambda error: {"rows": rows(error)}])
async def test_one_that_raises_midway_ends_its_call_as_the_tool_would(make):
    assert (await output_of(make, OSError()))["type"] == "outcome_unknown"
    assert (await output_of(make, OSError(), idempotent=True))["error"] == "internal_error"
    assert (await output_of(make, ToolError("No", code="full")))["error"] == "full"


async def test_a_sync_tools_runs_in_its_thread_and_an_async_one_runs_at_all():
    assert (await output_of(rows, None))["data"] == [False]
    assert (await output_of(later_rows, None))["data"] == [True]
