"""GitHub's OpenAPI documents, of over 1,000 operations each."""

import json
from pathlib import Path

import pytest
import yaml

from handrail_service.configuration.file import ConfigFile
from handrail_tools.rest_services.services import load_services

SHOP = "https://gh.example/repos/ann/shop"


@pytest.mark.parametrize("name", ["api.github.com.json", "api.github.com.deref.json", "ghec.yaml"])
def test_all_but_a_binary_upload_load(outside_packages, name):
    spec = outside_packages / "@octokit/openapi/generated" / name
    if spec.suffix == ".yaml":
        document, spec = json.loads(spec.with_suffix(".json").read_text()), Path(name)
        spec.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
    Path("handrail.toml").write_text(f'[openapi.gh]\nspec = "{spec}"\nurl = "https://gh.example"')
    [loaded] = load_services(ConfigFile.read(None))
    assert len(loaded.tools) > 1000
    assert [name for name, _ in loaded.left_out] == ["repos/upload-release-asset"]

    tools = {tool.own_name: tool for tool in loaded.tools}

    def request(name, **given):
        given |= {"owner": "ann", "repo": "shop"}
        return tools[name]._request_for(tools[name]._validate_arguments(given))

    issue = {"title": "Zoë's bug", "labels": ["bug", {"name": "new"}], "assignee": None}
    sent = request("issues/create", body=issue)
    assert (sent.url, json.loads(sent.content)) == (f"{SHOP}/issues", issue)
    sent = request("repos/get-content", path="docs/a b.md", ref="v1")
    assert sent.url == f"{SHOP}/contents/docs%2Fa%20b.md?ref=v1"
    assert request("repos/compare-commits", base="a", head="b").url == f"{SHOP}/compare/a...b"
    assert request("issues/get", issue_number=7).url == f"{SHOP}/issues/7"
