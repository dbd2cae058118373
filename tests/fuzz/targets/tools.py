"""What workers, MCP servers, REST services and their files hand to the tool runner."""

import json
from contextlib import suppress
from pathlib import Path

from handrail import jsontext
from handrail.tools import OutcomeUnknown, ToolError
from handrail_tools.mcp_servers.json_variables import Variables
from handrail_tools.mcp_servers.mending import with_whole_characters
from handrail_tools.python_tools import messages
from handrail_tools.rest_services.answers import Answer, result_of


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


_REPORTS = [messages.Begun(1), messages.Progressed(1, "a", 1, 2.5), messages.Ended(1, {}, True)]

SEEDS = {
    worker_messages: [b"".join(map(messages.encode, _REPORTS))],
    cut_characters: [rb'["\ud83d\ude00 \\ud83d \ud83d", {"\udc00": "' + b'\xf0\x9f"}]'],
    json_variables: [b"~/${workspaceFolder} $OWN ${env:NOT_SET:-x} ${input:a-b} $1"],
    rest_answers: [
        b'application/json; charset="utf-8"\n{"a": ["secret-word", 1e3]}',
        b"text/plain; charset=utf-16\n\xff\xfea\0",
        b"image/png\n\x89PNG",
    ],
}
