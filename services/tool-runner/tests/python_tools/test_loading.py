"""Which tools `handrail.toml` gives, and what stops start-up."""

import sys

import pytest

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_tools.policies.rules import Rules
from handrail_tools.python_tools.loading import load_tools
from handrail_tools.toolbox.registry import Registry

ONE_TOOL = "from handrail.tools import tool\n@tool\ndef ping(): ...\n"
CLASSES = """
from handrail.tools import BaseTool

class Base(BaseTool):
    description, parameters = "", {}
    async def _execute(self, user_id, session): ...

class Plain(Base):
    name = "plain"

class Configured(Base):
    name = "configured"
    def __init__(self, url): ...

configured = Configured("somewhere")
"""


@pytest.fixture
def registry_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def registry_of(toml, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        (tmp_path / "handrail.toml").write_text(toml)
        config = ConfigFile.read(tmp_path / "handrail.toml")
        registry = Registry()
        registry.name_own(Rules.read(config).nodes)
        for entry, tools in load_tools(config).items():
            registry.put(entry, tools)
        return registry

    yield registry_of
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def test_files_and_modules_give_their_functions_classes_and_instances(registry_of):
    registry = registry_of(
        'tools = ["first.py", "second", "email.py"]\n[[policy]]\nname = "p"\nnodes = ["p*g"]',
        first=ONE_TOOL,
        second="from first import ping\n" + CLASSES,
        email=ONE_TOOL.replace("ping", "mail"),
    )
    reviewed = {offer.tool.name: offer.reviewed for offer in registry.offers()}
    assert reviewed == {"configured": False, "mail": False, "ping": True, "plain": False}
    assert hasattr(sys.modules["email"], "message_from_string")


async def test_an_async_command_can_load_a_file_that_runs_a_loop_of_its_own(registry_of):
    source = "import asyncio\nasyncio.run(asyncio.sleep(0))\n" + ONE_TOOL
    assert registry_of('tools = ["one.py"]', one=source).get("ping")


def test_a_class_may_take_its_name_in_its_init(registry_of):
    late = """
class Late(Base):
    def __init__(self): self.name = "late"

class UnusedBase(Base): ...

class UnusedFactory(Base):
    def __init__(self, name): self.name = name
"""
    registry = registry_of('tools = ["one.py"]', one=CLASSES + late)
    assert {offer.tool.name for offer in registry.offers()} == {"configured", "plain", "late"}


@pytest.mark.parametrize(
    "toml, source, words",
    [
        ('tools = ["absent.py"]', "", "there is no file"),
        ('tools = ["no.such.module"]', "", "ModuleNotFoundError"),
        ('tools = "one.py"', "", "tools: Input should be a valid list"),
        ('tools = ["one.py"]', "", "it has no `@tool`"),
        ('tools = ["one.py"]', "\n1 / 0", r"ZeroDivisionError.*one.py, line 2"),
        ('tools = ["one.py", "two.py"]', ONE_TOOL, "Two tools are named 'ping'"),
        (
            'tools = ["one.py"]',
            CLASSES.replace("{}", '{"properties": {"session": {}}}'),
            "'session'",
        ),
        ('[[policy]]\nname = "p"', "", "policy.0.nodes"),
        ('[[policy]]\nnodes = ["ping"]\nqourum = 2', "", "policy.0.qourum"),
    ],
)
def test_a_mistake_stops_start_up_and_is_named(registry_of, toml, source, words):
    with pytest.raises(ConfigurationError, match=words):
        registry_of(toml, one=source, two=ONE_TOOL)


def test_an_objects_methods_are_offered_once_and_its_properties_are_left_alone(registry_of):
    source = """
from handrail.tools import tool

class Shop:
    @tool
    def stock(self, item: str): ...
    @tool
    def price(self, item: str): ...
    @property
    def broken(self): 1 / 0

shop = Shop()
price = shop.price
"""
    registry = registry_of('tools = ["one.py"]', one=source)
    assert [offer.tool.name for offer in registry.offers()] == ["price", "stock"]


def test_a_tool_that_only_a_policy_reviews_must_be_fit_to_show(registry_of):
    source = "from typing import Iterable\n" + ONE_TOOL.replace("()", "(it: list[Iterable[int]])")
    with pytest.raises(ConfigurationError, match=r"'ping'.*cannot be shown.*'it'"):
        registry_of('tools = ["one.py"]\n[[policy]]\nname = "p"\nnodes = ["ping"]', one=source)
