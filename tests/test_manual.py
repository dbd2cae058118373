"""The README's example runs, and the manual neither links nor names what does not exist."""

import re
import sys
from pathlib import Path

import pytest

from tests import public_interface
from tests.harness import ROOT, eventually
from tests.harness.manual import examples_in

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


async def test_the_readme_example_acts_once_on_the_edit(spawn, launch, run, handrail):
    await spawn("review")
    (example,) = examples_in("../README.md", "python")
    Path("agent.py").write_text(example)
    agent = await launch(sys.executable, Path("agent.py").absolute())

    async def waiting():
        return (await handrail("reviews", "list", "--user", "alice", "--json")).json()

    (review,) = await eventually(waiting)
    edit = '{"order_id": "A-1042", "amount": 40}'
    await handrail("reviews", "approve", review["node_exec_id"], "--user", "alice", "--data", edit)
    assert await agent.wait() == 0
    assert "Refunding {'order_id': 'A-1042', 'amount': 40}" in agent.log()

    again = await run(sys.executable, "agent.py", check=False)
    assert (again.stdout, "AlreadyDone" in again.stderr) == ("", True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    words = {word.removeprefix("HANDRAIL_") for word in re.findall(r"[A-Z][A-Z_]+", manual)}
    recorded = "\n".join(public_interface.recorded())
    settings = set(re.findall(r"^setting \w+ HANDRAIL_(\w+)$", recorded, re.MULTILINE))
    assert "MAX_SOCKETS_PER_USER" in settings
    assert sorted(settings - words) == []
