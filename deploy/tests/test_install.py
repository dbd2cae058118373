"""What a user gets from each distribution, with nothing of this checkout on the import path."""

import asyncio
import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

import httpx2
import pytest
from uv import find_uv_bin

from deploy.tests.processes import family, survivors
from deploy.tests.review_loop import Deployment
from handrail.environment import read_env_file
from tests.harness import ROOT, eventually
from tests.harness.commands import run_program

pytestmark = pytest.mark.timeout(600)

PINNED = ("--constraint", ROOT / "constraints.txt")
MAX_SDK_PACKAGES = 35
SERVER_LIBRARIES = {"alembic", "asyncpg", "mcp", "rstream", "sqlalchemy", "starlette", "uvicorn"}


async def uv(*arguments):
    return await run_program(find_uv_bin(), *arguments, UV_PYTHON=sys.executable)


async def install(*arguments):
    """Install into ./venv, and return the names of all that it then holds."""
    if not Path("venv").exists():
        await uv("venv", "venv")
    await uv("pip", "install", "--python", "venv/bin/python", *arguments)
    installed = [each.name for each in site().glob("*.dist-info")]
    for name in installed:
        if not name.startswith("handrail"):
            use_compiled_twin(name)
    return {name.partition("-")[0].lower().replace("_", "-") for name in installed}


def site():
    (folder,) = Path("venv/lib").glob("*/site-packages")
    return folder


def use_compiled_twin(dist_info):
    """Compiling libraries would cost most of a test, so link to ours where it is that version."""
    ours = Path(sysconfig.get_path("purelib"))
    if (record := ours / dist_info / "RECORD").exists():
        for package in re.findall(r"^(\w+)/__init__\.py,", record.read_text(), re.MULTILINE):
            if not (site() / package).is_symlink():
                shutil.rmtree(site() / package)
                (site() / package).symlink_to(ours / package)


async def wheel_of(project, folder):
    # uv builds the sdist, and the wheel from that, so this tries both.
    await uv("build", "--out-dir", folder, project)
    (wheel,) = folder.glob("*.whl")
    return wheel


def code_in(wheel):
    with ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def is_installed(files):
    return all((site() / name).is_file() for name in files)


async def check_hook():
    """The settings that the installed hook prints must run it."""
    printed = await run_program("venv/bin/handrail-hook", "codex", "--setup")
    (hook,) = printed.json()["hooks"]["PreToolUse"][0]["hooks"]
    result = await run_program("/bin/sh", "-c", hook["command"], cwd="/", check=False)
    assert result.returncode == 2
    assert "Handrail blocked this call" in result.stderr


@pytest.fixture(scope="module")
async def wheel(tmp_path_factory):
    return await wheel_of(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
async def sdk_wheel(tmp_path_factory):
    return await wheel_of(ROOT / "shared", tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
async def git_url(tmp_path_factory):
    """A repository of the checkout as it is now, committed or not."""
    repository = tmp_path_factory.mktemp("git") / "handrail.git"
    await run_program("git", "init", "--bare", repository)
    git = ["git", "--git-dir", repository, "--work-tree", ROOT]
    await run_program(*git, "add", "--all")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    await run_program(*git, *author, "commit", "--no-verify", "--no-gpg-sign", "--message=All")
    return f"git+{repository.as_uri()}"


async def test_the_wheel_runs_the_demo_on_given_servers_until_a_service_dies(
    wheel, empty_database_url, amqp_url, run, launch, tmp_path
):
    await install(*PINNED, wheel)

    handrail = tmp_path / "venv/bin/handrail"
    servers = {"HANDRAIL_DATABASE_URL": empty_database_url, "HANDRAIL_AMQP_URL": amqp_url}
    dev = await launch(handrail, "dev", "--demo", "--free-ports", **servers)
    folder = tmp_path / ".handrail"
    await eventually(lambda: (folder / "env").exists() or not dev.running, timeout=150)
    assert dev.running
    deployment = Deployment(read_env_file(folder / "env"))
    assert not (folder / "postgres").exists() and not (folder / "rabbitmq").exists()

    (offer,) = await eventually(deployment.pending)
    edit = json.dumps(offer["payload"] | {"amount": 40})
    await run(handrail, "reviews", "approve", offer["node_exec_id"], "--data", edit)
    (refund,) = await eventually(lambda: deployment.pending("bob", groups=["finance"]))
    for user in ("bob", "carol"):
        await deployment.approve(refund["node_exec_id"], user, ["finance"], digest=refund["digest"])
    assert "40" in (await eventually(lambda: re.search("Refunded, once: .*", dev.log())))[0]
    await eventually(lambda: "The sample agent has finished" in dev.log())

    await deployment.check_loop()
    async with httpx2.AsyncClient(base_url=deployment.settings["HANDRAIL_REVIEW_URL"]) as client:
        script = re.search(r'<script[^>]* src="(.+?)"', (await client.get("/")).text)[1]
        assert (await client.get(script)).status_code == 200

    children = family(dev)
    next(child for child in children if "review" in child.cmdline()).kill()
    assert await dev.wait() == 1
    assert f"review exited with status -9. The end of {folder}/logs/review.log" in dev.log()
    await eventually(lambda: not survivors(children))
    assert not (folder / "env").exists()


async def test_everything_installs_from_a_git_url(git_url, wheel, run, keys):
    assert "handrail-sdk" not in await install(*PINNED, git_url)
    assert is_installed(code_in(wheel))
    assert (await run("venv/bin/handrail", "token", "alice")).stdout.count(".") == 2
    await check_hook()


@pytest.mark.integration
def test_the_sdk_holds_the_handrail_package_and_no_other(wheel, sdk_wheel):
    assert "handrail/py.typed" in code_in(sdk_wheel)
    assert code_in(sdk_wheel) == {name for name in code_in(wheel) if name.startswith("handrail/")}


@pytest.fixture
async def tour(spawn, token, run):
    await asyncio.gather(spawn("review"), spawn("gateway"))

    async def tour(installed):
        assert len(installed) <= MAX_SDK_PACKAGES
        assert not installed & SERVER_LIBRARIES
        program = Path(__file__).with_name("sdk_tour.py")
        assert (await run("venv/bin/python", "-I", program, token())).json() == {
            "tools": [True, False, True, False],
            "refunds": [{"order": 2**63 + 1, "amount": "40", "note": "Zoë"}],
            "again": "succeeded",
        }

    return tour


async def test_the_sdk_works_at_its_lowest_versions(sdk_wheel, tour, run):
    # A later Python has no wheels of the oldest versions, and takes the oldest that has one.
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:"]
    await tour(await install(*lowest, "--requirement", ROOT / "shared/pyproject.toml", sdk_wheel))

    # These lean on the finer points of the libraries, and need neither a server nor a fixture.
    tests = [ROOT / f"shared/tests/test_{name}.py" for name in ("jsontext", "tool_definitions")]
    await install(*PINNED, "hypothesis", "pytest", "pytest-asyncio")
    Path("pytest.ini").write_text("[pytest]\nasyncio_mode = auto\n")
    pytest_there = ["venv/bin/python", "-m", "pytest", "-c", "pytest.ini", "--noconftest"]
    # Hypothesis takes seconds to make its tables of Unicode, so both runs keep them in one place.
    await run(*pytest_there, *tests, HYPOTHESIS_STORAGE_DIRECTORY=ROOT / ".hypothesis")


async def test_the_sdk_works_from_a_git_url(git_url, sdk_wheel, tour):
    await tour(await install(*PINNED, f"{git_url}#subdirectory=shared"))
    assert is_installed(code_in(sdk_wheel))
    await check_hook()
