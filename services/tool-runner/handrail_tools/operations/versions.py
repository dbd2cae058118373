"""Which versions of a tool a stored call may run on."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from handrail import jsontext
from handrail.tools import BaseTool
from handrail_tools.toolbox.identity import tool_digest

TOOL_CHANGED = "tool_changed"
CONNECTION_CHANGED = "connection_changed"


class Identity(NamedTuple):
    digest: str | None
    """Of the description and the schema. None for a call that is yet to be given a tool."""
    version: str | None

    def runs_on(self, tool: "Identity") -> bool:
        """Whether this call may run on `tool`.

        Versions decide if both have one, and otherwise digests.
        """
        if self.version is not None and tool.version is not None:
            return self.version == tool.version
        return not self.is_described_unlike(tool)

    def is_described_unlike(self, tool: "Identity") -> bool:
        return self.digest not in (None, tool.digest)

    @property
    def fingerprint(self) -> str | None:
        """Equal for as long as a standing approval may cover the tool."""
        return jsontext.digest(self.version) if self.version else self.digest


# A tool on offer never changes: its source offers another object in its place.
_known: WeakKeyDictionary[BaseTool, Identity] = WeakKeyDictionary()


def identity_of(tool: BaseTool) -> Identity:
    if (identity := _known.get(tool)) is None:
        identity = _known[tool] = Identity(tool_digest(tool), tool.version)
    return identity
