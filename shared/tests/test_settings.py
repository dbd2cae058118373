from pathlib import Path

import pytest

from handrail import environment
from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.settings import RestServiceSettings, parse_duration
from handrail_service.configuration.tables.base import Expanded, Section

VALID = {
    "HANDRAIL_JWT_SECRET": "s" * 32,
    "HANDRAIL_SERVICE_KEY": "k" * 32,
    "HANDRAIL_AMQP_URL": "amqp://user:hunter2@127.0.0.1/",
    "HANDRAIL_DATABASE_URL": "postgres://user:hunter2@127.0.0.1/db?sslmode=require",
}


def test_lists_sizes_and_durations_are_read_as_people_write_them():
    settings = RestServiceSettings.from_environment(
        VALID
        | {
            "HANDRAIL_SERVICE_KEY": f"{'a' * 32}, {'b' * 32}",
            "HANDRAIL_MAX_BODY_BYTES": "2MiB",
            "HANDRAIL_DRAIN_TIMEOUT": "1m30s",
            "HANDRAIL_LOG_LEVEL": "DEBUG",
        }
    )
    assert settings.service_key == ["a" * 32, "b" * 32]
    assert settings.max_body_bytes == 2 * 1024**2
    assert settings.drain_timeout == 90
    assert settings.log_level == "debug"
    assert "hunter2" not in repr(settings) + str(settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"HANDRAIL_JWT_SECRET": ""}, "exactly one of HANDRAIL_JWT_SECRET and HANDRAIL_JWKS_URL"),
        ({"HANDRAIL_JWKS_URL": "https://127.0.0.1/keys"}, "exactly one of"),
        ({"HANDRAIL_JWT_SECRET": "", "HANDRAIL_JWKS_URL": "https://127.0.0.1/k"}, "JWT_ISSUER"),
        ({"HANDRAIL_JWT_SECRET": "hunter2".ljust(31, "x")}, "HANDRAIL_JWT_SECRET: .* 32"),
        ({"HANDRAIL_SERVICE_KEY": ""}, "HANDRAIL_SERVICE_KEY is not set"),
        ({"HANDRAIL_SERVICE_KEY": "k" * 32 + ",hunter2"}, "HANDRAIL_SERVICE_KEY: .* 32"),
        ({"HANDRAIL_SERVICE_KEY": ","}, "HANDRAIL_SERVICE_KEY: .* 32"),
        ({"HANDRAIL_SERVICE_KEY": "s" * 32}, "must differ from HANDRAIL_JWT_SECRET"),
        ({"HANDRAIL_AMQP_URL": "redis://u:hunter2@127.0.0.1"}, "AMQP_URL: must start with amqp://"),
        ({"HANDRAIL_AMQP_URL": "amqp://u:hunter2/x@127.0.0.1/"}, "percent-encode the password"),
        ({"HANDRAIL_DATABASE_URL": "postgres://u:hunter2?x@127.0.0.1/db"}, "percent-encode"),
        ({"HANDRAIL_DRAIN_TIMEOUT": "soon"}, "HANDRAIL_DRAIN_TIMEOUT: 'soon' is not a duration"),
        ({"HANDRAIL_JWT_SECRET_FILE": "secret"}, "not both"),
        (
            {"HANDRAIL_JWT_ISSUER_FILE": "absent"},
            "Cannot read the file in HANDRAIL_JWT_ISSUER_FILE",
        ),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(change, message):
    with pytest.raises(ConfigurationError, match=message) as caught:
        RestServiceSettings.from_environment(VALID | change)
    assert "hunter2" not in str(caught.value)


def test_a_secret_comes_from_a_file():
    Path("secret").write_text("f" * 32 + "\r\n")
    variables = VALID | {"HANDRAIL_JWT_SECRET": "", "HANDRAIL_JWT_SECRET_FILE": "secret"}
    assert RestServiceSettings.from_environment(variables).jwt_secret == "f" * 32


def test_the_dev_folder_speaks_only_where_the_environment_is_silent(monkeypatch):
    Path(".handrail").mkdir()
    Path(".handrail/env").write_text("HANDRAIL_A=file=1\nHANDRAIL_B=file\nHANDRAIL_C=file\n")
    monkeypatch.setenv("HANDRAIL_B", "environment")
    monkeypatch.setenv("HANDRAIL_C", "")
    assert environment.require("HANDRAIL_A") == "file=1"
    assert environment.require("HANDRAIL_B") == "environment"
    with pytest.raises(ConfigurationError, match="HANDRAIL_C is not set"):
        environment.require("HANDRAIL_C")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("90", 90), ("250ms", 0.25), ("1.5h", 5400), ("1d 1m", 86460)],
        *[("24H", 86400), (" 1 Day 30 mins ", 88200), ("2\u00a0weeks", 1209600)],
    ],
)
def test_a_duration_is_read_in_seconds(text, seconds):
    assert parse_duration(text) == seconds


class Hook(Section):
    secret: Expanded


def test_a_table_in_single_brackets_is_told_to_double_them():
    Path("handrail.toml").write_text('[webhook]\nsecret = "a"')
    with pytest.raises(ConfigurationError, match=r"start each with \[\[webhook\]\]"):
        ConfigFile.read(None).section("webhook", list[Hook], [])


def test_a_config_file_reads_the_same_from_windows(monkeypatch):
    monkeypatch.setenv("SECRET", "${NOT_EXPANDED_AGAIN}")
    Path("handrail.toml").write_bytes(b'\xef\xbb\xbf[[webhook]]\r\nsecret = "a${SECRET}"\r\n')
    (hook,) = ConfigFile.read(None).section("webhook", list[Hook], [])
    assert hook.secret == "a${NOT_EXPANDED_AGAIN}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[[policies]]", "unknown key 'policies'"),
        (b'[[webhook]]\nsecret = "a"\nsecrte = "b"', r"webhook\.0\.secrte"),
        (b'[[webhook]]\nsecret = "${ABSENT}"', "variable ABSENT is not set"),
        (b"[[policy]]\nqourum = 2", r"policy\.0\.qourum: unknown key; .* quorum,"),
        (b'[mcp.files]\ncomand = ["x"]', r"mcp\.files\.comand: unknown key"),
        (b"tools = [\n1 2", "line 2"),
        ("tools = []".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_wrong_config_file_is_explained(content, message):
    Path("handrail.toml").write_bytes(content)
    with pytest.raises(ConfigurationError, match=message):
        ConfigFile.read(None).section("webhook", list[Hook], [])


def test_a_named_config_file_must_exist():
    with pytest.raises(ConfigurationError, match=r"absent\.toml"):
        ConfigFile.read(Path("absent.toml"))
