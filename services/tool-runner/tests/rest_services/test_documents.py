"""What a document's operations become, and where their arguments go."""

import json
import re
from pathlib import Path

import pytest

from handrail.errors import ConfigurationError
from handrail.tools.arguments import InvalidArguments
from handrail_service.configuration.file import ConfigFile
from handrail_tools.rest_services.services import load_services

TABLE = '[openapi.crm]\nspec = "crm.yaml"\nurl = "https://crm.example/v1/?key=k"\n'
LIST, OBJECT = ["a b", "c,d"], {"x": 1, "y": "&"}
FORM = "application/x-www-form-urlencoded"
YAML = """
openapi: 3.0
paths:
  /contacts/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    patch:
      operationId: updateContact
      summary: Change a contact
      requestBody: {$ref: "#/components/requestBodies/contact"}
      responses: {200: {$ref: "answers.yaml#/ok"}}
components:
  parameters:
    id: {name: id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
  requestBodies:
    contact:
      required: true
      content:
        application/xml: {}
        application/json: {schema: {$ref: "#/components/schemas/A contact"}}
  schemas:
    A contact:
      required: [id, country]
      example: {since: 2020-01-01}
      properties:
        id: {type: integer, readOnly: true}
        country: &codes {type: string, enum: [NO, 2020-01-01, 1:30, 007]}
        born_in: {<<: *codes, nullable: true}
        example: {type: boolean, default: false}
        200: {type: number, maximum: 1e3}
        boss: {$ref: "#/components/schemas/A contact"}
"""


def load(document, table=TABLE):
    text = (
        json.dumps({"openapi": "3.1.0", "paths": document}) if type(document) is dict else document
    )
    Path("crm.yaml").write_text(text)
    Path("handrail.toml").write_text(table)
    [loaded] = load_services(ConfigFile.read(None))
    return loaded


def taking(*parameters, **more):
    return {"post": {"operationId": "act", "parameters": parameters, **more}}


def parameter(place, name="p", **more):
    return {"in": place, "name": name, **more}


def body(kind="application/json", **media):
    return {"content": {kind: media}}


def request(tool, **arguments):
    return tool._request_for(tool._validate_arguments(arguments))


def test_a_yaml_document_means_what_its_json_would():
    [tool] = load("\ufeff" + YAML.replace("\n", "\r\n")).tools
    assert (tool.name, tool.requires_review, tool.read_only) == ("crm__updateContact", True, False)
    assert tool.description == "Change a contact\n\nPATCH /contacts/{id}"
    contact = tool.parameters["$defs"]["A_contact"]
    assert contact["properties"]["country"]["enum"] == ["NO", "2020-01-01", "1:30", "007"]
    assert contact["properties"]["example"] == {"type": "boolean", "description": "Default: false"}

    # No default is filled in, which would overwrite what the caller did not mention.
    given = {"country": "NO", "born_in": None, "200": 1000, "boss": {"country": "007"}}
    sent = request(tool, id=10**30, body=given)
    assert sent.url == f"https://crm.example/v1/contacts/{10**30}?key=k"
    assert (json.loads(sent.content), sent.headers) == (given, {"Content-Type": "application/json"})
    for wrong in ({"id": 0}, {"body": given | {"boss": {}}}, {"body": given | {"200": 1001}}):
        with pytest.raises(InvalidArguments):
            request(tool, **{"id": 1, "body": given} | wrong)


def test_a_body_that_the_service_would_take_is_not_refused():
    stored = {"properties": {"id": {"allOf": [{"readOnly": True}]}}}
    pets = {"oneOf": [{"title": "Cat"}, {"title": "Dog"}], "discriminator": {"propertyName": "is"}}
    schema = {"allOf": [{"$ref": "#/paths/x-stored"}, {"required": ["id", "is"]}, pets]}
    [tool] = load({"/a": taking(requestBody=body(schema=schema)), "x-stored": stored}).tools
    assert request(tool, body={"is": "Cat"}).content == b'{"is":"Cat"}'
    with pytest.raises(InvalidArguments, match="'is' is a required"):
        request(tool, body={})


def test_the_table_chooses_the_tools_and_their_terms():
    names = ("getA", "getB", "get/C", "putA", "c")
    paths = {f"/{name}": {"get": {"operationId": name}} for name in names}
    paths["/d/{e}"] = {"delete": {"parameters": [parameter("path", "e")]}}
    terms = 'only = ["*A", "get*", "del*"]\nhide = ["*B", "crm__get_C_*"]\n'
    terms += 'read_only = ["get*"]\nunreviewed = ["put*"]'
    tools = load(paths, TABLE + terms).tools
    assert {each.name: (each.read_only, each.requires_review) for each in tools} == {
        "crm__getA": (True, True),
        "crm__putA": (False, False),
        "crm__delete_d_e": (False, True),
    }
    with pytest.raises(ConfigurationError, match=r"crm: 'putsA' in `hide` .* Did you mean putA\?"):
        load(paths, TABLE + 'hide = ["*B", "putsA"]')


@pytest.mark.parametrize(
    ("place", "how", "value", "expected"),
    [
        ("path", {}, "é ?#%2F@", "/%C3%A9%20%3F%23%252F%40?key=k"),
        ("path", {}, LIST, "/a%20b,c%2Cd?key=k"),
        ("path", {"explode": True}, OBJECT, "/x=1,y=%26?key=k"),
        ("path", {"style": "label", "explode": True}, [1, 2], "/.1.2?key=k"),
        ("path", {"style": "matrix"}, [1, 2], "/;p=1,2?key=k"),
        ("path", {"style": "matrix", "explode": True}, [1, 2], "/;p=1;p=2?key=k"),
        ("path", {"x-multi-segment": True}, "a/b", "/a%2Fb?key=k"),
        ("query", {}, "a&key=b#", "/?key=k&p=a%26key%3Db%23"),
        ("query", {}, [True, 2.0, 0.5, ""], "/?key=k&p=true&p=2&p=0.5&p="),
        ("query", {}, None, "/?key=k"),
        ("query", {}, OBJECT, "/?key=k&x=1&y=%26"),
        ("query", {"explode": False}, LIST, "/?key=k&p=a%20b,c%2Cd"),
        ("query", {"style": "pipeDelimited"}, [1, 2], "/?key=k&p=1%7C2"),
        ("query", {"style": "deepObject"}, {"a": [1]}, "/?key=k&p%5Ba%5D%5B0%5D=1"),
        ("query", body(), {"a": 1}, "/?key=k&p=%7B%22a%22%3A1%7D"),
        ("header", {}, ["a b", 50], {"p": "a b,50"}),
        ("cookie", {}, "a; admin=1", {"Cookie": "p=a%3B%20admin%3D1"}),
    ],
)
def test_each_style_of_parameter(place, how, value, expected):
    [tool] = load({"/{p}" if place == "path" else "/": taking(parameter(place, **how))}).tools
    sent = request(tool, p=value)
    assert (sent.headers or sent.url.removeprefix("https://crm.example/v1")) == expected


@pytest.mark.parametrize(
    ("written", "given", "expected"),
    [
        (body("application/merge-patch+json"), None, b"null"),
        (body("text/plain"), "Grüße", "Grüße".encode()),
        (body(FORM), {"a": [1, 2], "b": "&", "c": None}, b"a=1&a=2&b=%26"),
        (body(FORM, encoding={"a": {"style": "deepObject"}}), {"a": {"b": 1}}, b"a%5Bb%5D=1"),
    ],
)
def test_each_kind_of_body(written, given, expected):
    [tool] = load({"/": taking(requestBody=written)}).tools
    sent = request(tool, body=given)
    assert (sent.content, sent.headers["Content-Type"]) == (expected, *written["content"])
    assert request(tool).content is None


OURS = ["Host", "idempotency-key", "Idempotency_Key", "x_tenant", "X-HTTP-Method-Override"]


@pytest.mark.parametrize(
    "arguments",
    [
        *({"user_id": each} for each in ("", ".", "..", "../a", "1/delete", "a\\b", "//b.example")),
        *({"user_id": each} for each in (None, "export", "EXPORT", "5:erase", "x" * 32_000)),
        {"user_id": "a"},
        {"user_id": "1", "note": "a\r\nHost: b.example"},
        {"user_id": "1", "filter": {"key": "another"}},
        {"user_id": "1", "filter": {"_method": "DELETE"}},
        {"user_id": "1", "body": {"_method": "DELETE"}},
        *({"user_id": "1", name: "another"} for name in [*OURS, "key"]),
    ],
)
def test_an_argument_stays_in_its_place(arguments):
    ours = [*(parameter("header", name) for name in OURS), parameter("query", "key")]
    free = [parameter("path", "user_id"), parameter("header", "note"), parameter("query", "filter")]
    hidden = {"post": {"operationId": "hidden"}}
    paths = {"/u/{user_id}": taking(*ours, *free, requestBody=body(FORM))}
    paths |= dict.fromkeys(("/u/export", "/u/{id}:erase", "/{team}/a", "/u/{id}/"), hidden)
    [tool] = load(paths, TABLE + 'headers = {X-Tenant = "7"}').tools
    assert list(tool.parameters["properties"]) == ["user_id", "note", "filter", "body"]
    assert request(tool, user_id="exports").url == "https://crm.example/v1/u/exports?key=k"
    with pytest.raises(InvalidArguments):
        tool._validate_arguments(arguments)


@pytest.mark.parametrize(
    ("path", "item", "words"),
    [
        ("/a", taking(requestBody=body(schema={"$ref": "a.json"})), "a.json is outside the doc"),
        ("/a", taking({"$ref": "#/nothing"}), "#/nothing names nothing"),
        ("/a", taking({"$ref": "#/paths/~1a/post/parameters/0"}), "in a circle"),
        ("/a", {"$ref": "a.json"}, "never fetched"),
        ("/a", taking(requestBody=body("multipart/form-data")), "is multipart/form-data"),
        ("/a", taking(requestBody=body(schema={"type": "file"})), "not a JSON Schema"),
        ("/a", taking(parameter("query", "body"), requestBody=body()), "would be named body"),
        ("/a", taking(parameter("formData")), "parameter.in"),
        ("/a", taking(parameter("header", "a b")), "no header can be named a b"),
        ("/a", taking(parameter("query", style="matrix")), "the style matrix"),
        ("/a", taking() | {"get": {"operationId": "act"}}, "the same operationId"),
        ("/a", {"trace": {"operationId": "act"}}, "sends no TRACE"),
        ("/a", {"POST": {"operationId": "act"}}, "write its method as post"),
        ("/a", {"post": "To do"}, "is not an object"),
        ("/{a}", taking(), "a must be both in its path"),
        ("@b.example/a", taking(), "must start with /"),
    ],
)
def test_an_operation_that_cannot_be_offered_is_left_out_alone(path, item, words):
    loaded = load({path: item, "/fine": {"get": {"operationId": "fine"}}})
    assert [tool.name for tool in loaded.tools] == ["crm__fine"]
    name, cause = loaded.left_out[0]
    assert name in ("act", "post_a", path)
    assert words in cause


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "table", "words"),
    [
        ('{"swagger": "2.0"}', TABLE, "convert this Swagger 2.0 document"),
        ("<html>", TABLE, "no such `openapi` key"),
        ("openapi: 3.1.0", TABLE, "no `paths`"),
        ('{"openapi": ', TABLE, "crm.yaml: Invalid JSON"),
        ('// Ours: 1\n{"openapi": "3.1.0"}', TABLE, "Invalid JSON: Expecting value: line 1"),
        ("a: b\n c: d", TABLE, "line 2"),
        ("a: !!python/name:os.system", TABLE, "python/name"),
        ("a: !!bool x", TABLE, "does not fit its YAML tag"),
        (ALIASES, TABLE, "aliases repeat too much"),
        ("a: &a [*a]", TABLE, "contain themselves"),
        ("", TABLE.replace("crm.yaml", "none.yaml"), "none.yaml"),
        ("", TABLE.replace('"crm.yaml', '"https://crm.example/a'), "save it in a file"),
        ("", TABLE.replace("v1", "{version}"), "no {variable}"),
        ("", TABLE.replace(".crm]", ".c__rm]"), "openapi.c__rm: a name is"),
        ("", TABLE + 'headers = {Idempotency-Key = "1"}', "its own Idempotency-Key"),
        ("", TABLE + 'connection = "c"', "no table [connection.c]"),
    ],
)
def test_a_wrong_document_or_table_is_named(text, table, words):
    with pytest.raises(ConfigurationError, match=re.escape(words)):
        load(text, table)
