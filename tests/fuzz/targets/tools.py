"""What workers, MCP servers, REST services and providers hand to the tool runner."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from handrail import jsontext
from handrail.tools import OutcomeUnknown, ToolError, results
from handrail_tools.connections.account import Client, Grant, Tokens
from handrail_tools.connections.vault import Vault
from handrail_tools.mcp_servers.json_variables import Variables
from handrail_tools.mcp_servers.mending import with_whole_characters
from handrail_tools.python_tools import messages
from handrail_tools.rest_services.answers import Answer, result_of
from handrail_tools.toolbox.output_limit import within_limit


def worker_messages(data):
    """However the bytes arrive, they give the same messages, and then the same refusal."""

    def read(pieces):
        reader, heard = messages.Reader(messages.Report), []
        try:
            for piece in pieces:
                heard.extend(reader.read(piece))
        except ValueError:
            heard.append("refused")
        return heard

    assert read([data]) == read(data[at : at + 7] for at in range(0, len(data), 7))


def cut_characters(data):
    """JSON stays JSON, and can then be stored."""
    try:
        json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        with_whole_characters(data)
    else:
        mended = with_whole_characters(data)
        json.dumps(json.loads(mended), ensure_ascii=False).encode()
        assert with_whole_characters(mended) == mended


def json_variables(data):
    text, variables = data.decode(errors="replace"), Variables(Path("/desk"), {"OWN": "$OWN"})
    for is_script in (False, True):
        with suppress(ValueError):
            expanded = variables.expand(text, is_script)
            assert expanded == text or {"$", "%", "~"} & set(text)


def rest_answers(data):
    """Whatever a service answers can be stored, and a write's 5xx is never a failure."""
    kind, _, content = data.partition(b"\n")
    for status in (200, 404, 500):
        answer = Answer(status, {"content-type": kind.decode("latin-1")}, content, True)
        try:
            jsontext.dumps(result_of(answer, "crm", False, ["secret-word"]).model_dump(mode="json"))
            assert status == 200
        except OutcomeUnknown:
            assert status == 500
        except ToolError as error:
            jsontext.dumps(error.details)
            assert status == 404


def token_answers(data):
    """What is accepted can go into a header, and opens only where it was sealed."""
    try:
        grant = Grant.model_validate_json(data)
    except ValidationError:
        return
    assert grant.access_token.isascii()
    assert (grant.access_token + (grant.label() or "")).isprintable()
    assert grant.renew_in is None or grant.renew_in > 0
    vault, tokens = Vault(["k" * 32]), grant.tokens(Client(client_id="c"))
    sealed = vault.seal(tokens, "alice")
    assert vault.open(Tokens, sealed, "alice") == tokens
    assert not (vault.open(Tokens, sealed, "bob") or vault.open(Tokens, sealed[:8] + data, "alice"))


def cut_outputs(data):
    """A cut output is JSON, and fits."""
    text = data.decode(errors="replace")
    output = {"type": "result", "message": text[:40], "data": [text * 40]}
    cut = results.encode(within_limit(output, "s", 2048), "s")
    assert len(cut.encode()) <= 2048
    assert json.loads(cut)["type"] == "result"


_REPORTS = [messages.Begun(1), messages.Progressed(1, "a", 1, 2.5), messages.Ended(1, {}, True)]

SEEDS = {
    worker_messages: [b"".join(map(messages.encode, _REPORTS))],
    cut_characters: [rb'["\ud83d\ude00 \\ud83d \ud83d", {"\udc00": "' + b'\xf0\x9f"}]'],
    json_variables: [b"~/${workspaceFolder} $OWN ${env:NOT_SET:-x} ${input:a-b} $1"],
    token_answers: [
        b'{"access_token":"a","refresh_token":"r","expires_in":"60",'
        b'"id_token":"eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0."}'
    ],
    cut_outputs: [b"QUJDZGVm" * 10 + b"\r\n"],
    rest_answers: [
        b'application/json; charset="utf-8"\n{"a": ["secret-word", 1e3]}',
        b"text/plain; charset=utf-16\n\xff\xfea\0",
        b"image/png\n\x89PNG",
    ],
}
