"""What the package shares with the services, with the Python SDK and with the manual."""

import json
import shutil
import tarfile
from pathlib import Path

from handrail import jsontext
from handrail.tools.model_calls import derived_id
from tests.harness import ROOT, eventually
from tests.harness.manual import examples_in, text_of
from tests.sdk.desk import EDITED, EXAMPLE, OWNER
from tests.typescript import wire_types
from tests.typescript.players import said_in
from tests.typescript.project import HERE, PACKAGE

VECTORS = ROOT / "shared/tests/id_vectors.json"


async def test_the_wire_types_are_those_of_the_openapi_documents(node_modules):
    is_current = wire_types.FILE.read_text() == await wire_types.generated(node_modules)
    assert is_current, "Run `make typescript-types`, and commit the result"


def test_python_derives_the_shared_ids_and_digests():
    vectors = json.loads(VECTORS.read_text(encoding="utf-8"))
    assert [derived_id(*each["parts"]) for each in vectors["ids"]] == [
        each["id"] for each in vectors["ids"]
    ]
    assert [jsontext.digest(each["value"]) for each in vectors["digests"]] == [
        each["digest"] for each in vectors["digests"]
    ]


async def test_typescript_derives_the_shared_ids_and_digests(built, run):
    vectors = json.loads(VECTORS.read_text(encoding="utf-8"))
    script = HERE / "derive.mjs"
    derived = await run("node", script, built / "ai-6/node_modules/handrail-sdk/dist", VECTORS)
    assert derived.json() == {
        "ids": [each["id"] for each in vectors["ids"]],
        "digests": [each["digest"] for each in vectors["digests"]],
    }


def test_the_tarball_is_built_with_the_tested_versions_and_depends_on_nothing(built):
    [tarball] = built.glob("package/*.tgz")
    manifest = json.loads((PACKAGE / "package.json").read_text())
    tested = json.loads((ROOT / "tests/node/package.json").read_text())["devDependencies"]
    assert manifest["devDependencies"] == {
        "ai": tested["ai-6"].removeprefix("npm:ai@"),
        "typescript": tested["typescript"],
    }
    assert "dependencies" not in manifest
    assert tarball.name in text_of("typescript.md")
    with tarfile.open(tarball) as archive:
        others = {name for name in archive.getnames() if not name.startswith("package/dist/")}
    assert others == {"package/package.json", "package/LICENSE", "package/README.md"}


def test_the_agents_and_the_manuals_examples_fit_the_packages_types(built):
    assert (built / "tsc.log").read_text() == ""


async def test_what_the_package_exports_stays(built, run):
    script = """
        const { Run, ...errors } = await import("handrail-sdk");
        const ai = await import("handrail-sdk/ai");
        const methods = Object.getOwnPropertyNames(Run.prototype);
        console.log(...methods, ...Object.keys(errors), ...Object.keys(ai));
    """
    printed = await run("node", "--input-type=module", input=script, cwd=built / "ai-6")
    assert printed.stdout.split() == [
        *("constructor", "step", "review", "ask", "callTool", "withdraw"),
        *("AlreadyDone", "AlreadyUsed", "ApiError", "ConfigurationError", "Erased"),
        *("HandrailError", "InvalidData", "Paused", "Rejected", "ResumeWorker", "Stopped"),
        *("Unavailable", "handrailModel", "handrailTools", "withResults"),
    ]


async def test_the_refund_desk_pays_the_edited_amount_once(
    desk, built, recent_node, launch, agent_settings
):
    await desk.start("tools")
    script = shutil.copy(EXAMPLE / "with_ai_sdk.mts", built / "ai-7")
    arguments = ["--user", OWNER, "--amount", 900, "--run-id", "ticket"]
    agent = await launch(recent_node, script, *arguments, **agent_settings)
    review = await desk.waiting()
    await eventually(lambda: review.node_exec_id in agent.log())
    await desk.decide(review, user="finance-1", groups=["finance"], reviewed_data=EDITED)
    await desk.decide(review, user="finance-2", groups=["finance"])

    assert await agent.wait() == 0
    assert "The ticket is closed." in agent.log()
    assert desk.refunds() == [40]


async def test_each_example_in_the_manual_refunds_once(
    desk, built, recent_node, launch, agent_settings
):
    await desk.start("tools")
    examples = examples_in("typescript.md", "ts")
    assert len(examples) >= 5
    Path("env").write_text(f"HANDRAIL_KEY='{agent_settings['HANDRAIL_KEY']}'\n")
    settings = agent_settings | {"HANDRAIL_KEY": None}

    for number, example in enumerate(examples):
        before, file = len(desk.refunds()), built / f"ai-7/manual_{number}.js"
        process = await launch(recent_node, "--liftoff-only", "--env-file=env", file, **settings)
        for answer in ("A-1042", 40) if "run.ask" in example else ():
            await desk.decide(reviewed_data=answer)
        review = await desk.waiting()
        if "pauseAfterMs" in example:
            # Decided any sooner, the example would not need the half that resumes.
            await desk.events(review.graph_exec_id, "REVIEW")
        await desk.decide(review)
        assert await process.wait() == 0
        assert len(said_in(process.log(), "acted")) + len(desk.refunds()) == before + 1, example
