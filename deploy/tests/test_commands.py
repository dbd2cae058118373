"""The command line's frame: tokens, callers, errors and safe output."""

import asyncio
import json
import os
import time
from pathlib import Path

import aiohttp
import click
import jwt
import pytest
from click.testing import CliRunner

from handrail_cli.dev.settings import DEMO_CONFIG
from handrail_cli.main import main
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.files import writing
from handrail_cli.terminal.output import print_json, print_table
from tests.harness import free_port

HOSTILE = "a\x1b[2J\x9b\x7f\u202e\u200b\U000e0041\nb\x00é日本"


def claims_in(token):
    return jwt.decode(token.strip(), options={"verify_signature": False})


def test_help_loads_every_command():
    listed = CliRunner().invoke(main, ["--help"], catch_exceptions=False).output
    for name in (
        "audit",
        "dev",
        "doctor",
        "migrate",
        "policy",
        "reviews",
        "serve",
        "token",
        "tools",
        "watch",
    ):
        assert f"\n  {name} " in listed


def test_token_carries_groups_role_and_lifetime(keys):
    arguments = ["token", "ann", "--group", "a", "--group", "b", "--admin", "--ttl", "2h"]
    token = CliRunner().invoke(main, arguments).stdout.strip()
    claims = jwt.decode(token, keys["HANDRAIL_JWT_SECRET"], ["HS256"], audience="authenticated")
    assert (claims["sub"], claims["groups"], claims["role"]) == ("ann", ["a", "b"], "admin")
    assert claims["exp"] == pytest.approx(time.time() + 7200, abs=60)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["token", "ann"], "HANDRAIL_JWT_SECRET is not set"),
        (["token", "ann", "--ttl", "soon"], "not a duration"),
        (["token", "ann", "--ttl", "0s"], "between one second and ten years"),
        (["reviews", "list", "--user", "ann"], "Run `handrail dev` in this folder"),
        (["migrate"], "HANDRAIL_DATABASE_URL is not set"),
        (["serve", "review"], "HANDRAIL_SERVICE_KEY is not set"),
        (["serve", "tools", "--config", "absent.toml"], "does not exist"),
        (["tokn"], "No such command"),
    ],
)
def test_a_mistake_gets_a_message(arguments, message):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.stderr


def test_policy_check_reads_the_file_here_rather_than_a_running_demos(tmp_path):
    (tmp_path / ".handrail").mkdir()
    (tmp_path / ".handrail/env").write_text(f"HANDRAIL_CONFIG={DEMO_CONFIG}")
    assert "two-from-finance" in CliRunner().invoke(main, ["policy", "check"]).stdout

    (tmp_path / "handrail.toml").write_text('[[policy]]\nname = "mine"\nnodes = ["refund"]')
    assert "Meets mine" in CliRunner().invoke(main, ["policy", "check", "--node", "refund"]).stdout


def test_with_an_identity_provider_no_token_is_signed():
    provider = {"HANDRAIL_JWKS_URL": "https://127.0.0.1/keys", "HANDRAIL_JWT_ISSUER": "me"}
    result = CliRunner(env=provider).invoke(main, ["token", "ann"])
    assert "Tokens come from your identity provider" in result.stderr


async def test_migrate_is_safe_twice_at_once(empty_database_url, handrail):
    both = (handrail("migrate", HANDRAIL_DATABASE_URL=empty_database_url) for _ in range(2))
    assert [r.stdout for r in await asyncio.gather(*both)] == ["The database is up to date.\n"] * 2


@pytest.mark.integration
def test_migrate_names_a_database_that_is_down():
    url = f"postgres://me:hunter2@127.0.0.1:{free_port()}/db"
    result = CliRunner(env={"HANDRAIL_DATABASE_URL": url}).invoke(main, ["migrate"])
    assert "PostgreSQL is unavailable" in result.stderr
    assert "hunter2" not in result.stderr


@click.command()
@acting_as("reviewer")
def whoami(token):
    click.echo(token)


def test_the_caller_is_the_most_explicit_one_given(keys):
    def token_for(*arguments, **variables):
        return CliRunner(env=variables).invoke(whoami, arguments)

    assert "Say who you are" in str(token_for().exception)
    assert claims_in(token_for(HANDRAIL_USER="dev").stdout)["sub"] == "dev"
    assert token_for(HANDRAIL_USER="dev", HANDRAIL_TOKEN="mine").stdout == "mine\n"
    assert token_for("--token", "given", HANDRAIL_TOKEN="mine").stdout == "given\n"
    signed = token_for("--user", "bob", HANDRAIL_TOKEN="mine", HANDRAIL_REVIEW_AUDIENCE="people")
    assert claims_in(signed.stdout).items() >= {"sub": "bob", "aud": "people"}.items()
    assert token_for("--token", "given", "--user", "bob").exit_code == 2


@pytest.mark.parametrize(
    ("command", "audience"),
    [
        ("tools list", "authenticated"),
        ("tools call refund", "authenticated"),
        ("tools operations", "authenticated"),
        ("tools cancel ID", "authenticated"),
        ("tools settle ID failed", "handrail-review"),
        ("reviews settle ID failed", "handrail-review"),
        ("reviews approve ID", "handrail-review"),
        ("keys create support", "handrail-review"),
        ("stops lift ID", "handrail-review"),
        ("policy apply", "handrail-review"),
    ],
)
def test_a_command_signs_the_token_that_its_route_needs(keys, monkeypatch, command, audience):
    def send(*_, headers, **__):
        raise SystemExit(headers["Authorization"].removeprefix("Bearer "))

    monkeypatch.setattr(aiohttp.ClientSession, "request", send)
    urls = {f"HANDRAIL_{name}_URL": "http://127.0.0.1" for name in ("REVIEW", "TOOLS")}
    result = CliRunner(env=urls).invoke(main, [*command.split(), "--user", "ann"])
    assert claims_in(result.stdout)["aud"] == audience


def test_json_output_is_exact_and_cannot_drive_the_terminal(capsys):
    value = {"z": HOSTILE, "a": 2**80}
    print_json(value)
    printed = capsys.readouterr().out
    assert list(json.loads(printed).items()) == list(value.items())
    assert printed.replace("\n", "").isprintable()
    assert "é日本" in printed


def test_an_export_goes_through_a_pipe_or_a_link_and_replaces_neither():
    pipe, link = Path("pipe"), Path("latest.csv")
    os.mkfifo(pipe)
    link.symlink_to("march.csv")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (pipe, link):
            with writing(path) as file:
                file.write(b"rows")
        assert (pipe.is_fifo(), link.is_symlink()) == (True, True)
        assert reader.read() == Path("march.csv").read_bytes() == b"rows"


def test_an_export_to_dev_stdout_follows_what_is_there(capfdbinary):
    os.write(1, b"earlier ")
    with writing(Path("/dev/stdout")) as file:
        file.write(b"rows")
    assert capfdbinary.readouterr().out == b"earlier rows"


def test_a_table_keeps_each_row_on_one_line(capsys):
    print_table(["name", "n"], [[HOSTILE, 1], ["[bold]x", None]])
    header, hostile, markup = capsys.readouterr().out.splitlines()
    assert header.split() == ["NAME", "N"]
    assert hostile == r"a\u001b[2J\u009b\u007f\u202e\u200b\udb40\udc41\nb\u0000é日本  1"
    assert markup == "[bold]x"
