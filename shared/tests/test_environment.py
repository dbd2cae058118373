"""Settings as people really save and set them."""

import os
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from handrail import environment
from handrail.errors import ConfigurationError
from handrail.review import ReviewClient
from handrail.subscriber.link import fetch_token
from handrail_service.configuration.settings import IdentitySettings
from handrail_service.configuration.tables.base import expand_variables

URL, KEY = "http://127.0.0.1:8006", "k$HOME${HOME}#=" + "k" * 32
CLEAN = {"HANDRAIL_URL": URL, "HANDRAIL_KEY": KEY}
PADDED = ["{}\n", "{}\r\n", " {} ", "{}\t", "{}\N{NO-BREAK SPACE}"]


def read(content):
    Path("env").write_bytes(content.encode() if isinstance(content, str) else content)
    return environment.read_env_file(Path("env"))


@pytest.mark.parametrize(
    "line",
    [
        "{}={}\n",
        "{}={}\r\n",
        "{}={}\r",
        "{}='{}'\n",
        '{}="{}"\r\n',
        '{}="{}\n"\n',
        "export {}={}\n",
        "  {} = {}  \n\n",
        "{}={} # A comment\n",
        "# HANDRAIL_OLD='1\nOTHERS=their's\nnot a setting\n{}={}\n",
    ],
)
@pytest.mark.parametrize("start", ["", "\N{BYTE ORDER MARK}"])
def test_an_env_file_reads_as_a_clean_one(line, start):
    assert read(start + "".join(line.format(*pair) for pair in CLEAN.items())) == CLEAN


def test_the_first_releases_env_file_reads_as_it_did():
    # It wrote each value bare.
    settings = {
        "HANDRAIL_AMQP_URL": "amqp://handrail:0a1b@127.0.0.1:5672/%2F?heartbeat=5&name=a",
        "HANDRAIL_AUDIT_KEY": "ab+/cd==",
        "HANDRAIL_CONFIG": "/home/zoë/Kim's C# work/handrail.toml",
        "HANDRAIL_JWT_SECRET": 'a$b${c}\\n"d`',
        "HANDRAIL_OIDC_SCOPE": "openid email",
    }
    assert read("".join(f"{name}={value}\n" for name, value in settings.items())) == settings


@pytest.mark.parametrize(
    "line",
    [
        'HANDRAIL_KEY="hunter2',
        "export HANDRAIL_KEY='hunter2'x",
        "HANDRAIL_KEY: hunter2",
        "set HANDRAIL_KEY=hunter2",
        "HANDRAIL_KEY",
        'OTHER="open\nHANDRAIL_KEY="hunter2"',
    ],
)
def test_a_broken_line_is_named_and_its_value_is_not(line):
    with pytest.raises(ConfigurationError, match="Cannot read HANDRAIL_KEY in env") as caught:
        read(f"HANDRAIL_URL={URL}\n{line}\n")
    assert "hunter2" not in str(caught.value)


def test_a_file_in_another_encoding_is_refused():
    with pytest.raises(ConfigurationError, match="Cannot read env: save it as UTF-8"):
        read(f"HANDRAIL_URL={URL}\n".encode("utf-16"))


@pytest.mark.parametrize("padded", PADDED)
def test_white_space_around_a_setting_is_no_part_of_it(padded, monkeypatch):
    Path("key").write_text(padded.format(KEY), encoding="utf-8")
    monkeypatch.setenv("HANDRAIL_URL", padded.format(URL))
    monkeypatch.setenv("HANDRAIL_KEY_FILE", padded.format("key"))
    monkeypatch.setenv("HANDRAIL_BLANK", padded.format(""))
    found = environment.read(os.environ)
    assert found.items() >= CLEAN.items()
    assert "HANDRAIL_BLANK" not in found
    assert expand_variables("${HANDRAIL_URL}/${HANDRAIL_KEY}") == f"{URL}/{KEY}"


@pytest.mark.parametrize("padded", PADDED)
async def test_nor_of_an_address_or_token_that_a_program_passes(padded, serve):
    async def pending(request):
        assert request.headers["authorization"] == f"Bearer {KEY}"
        return JSONResponse([])

    url = await serve(Starlette(routes=[Route("/api/review/pending", pending)]))
    async with ReviewClient(padded.format(url), padded.format(KEY)) as client:
        assert await client.pending() == []
    assert await fetch_token(lambda: padded.format(KEY)) == KEY


@pytest.mark.parametrize("name", ["HANDRAIL_REVIEW_URL", "HANDRAIL_SERVICE_KEY"])
def test_the_sdk_names_a_setting_that_is_broken_over_two_lines(name, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", URL)
    monkeypatch.setenv("HANDRAIL_SERVICE_KEY", KEY)
    monkeypatch.setenv(name, os.environ[name] + "\nmore")
    with pytest.raises(ConfigurationError, match=name):
        ReviewClient()


def test_so_does_a_service():
    with pytest.raises(ConfigurationError, match="HANDRAIL_JWKS_URL: holds a line break"):
        IdentitySettings.from_environment({"HANDRAIL_JWKS_URL": f"{URL}/\nkeys"})
