"""Holding each policy and total against the tools on offer."""

import fnmatch
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from handrail.models.tools import CHAT
from handrail.schemas.references import Schema
from handrail_service.cel.reads import Read, reads_of, spelt
from handrail_service.policy_checks.globs import is_plain
from handrail_service.policy_checks.mistakes import Mistake
from handrail_service.policy_checks.outlines import Outline
from handrail_tools.policies.fields import lack_of
from handrail_tools.policies.spelling import closest, meant_by, tool_meant_by
from handrail_tools.toolbox.outside import SEPARATOR
from handrail_tools.toolbox.registry import NEVER_REVIEWED

MAX_NAMES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Gap(Mistake):
    concerns: tuple[str, ...]
    """Globs for the tools that it may leave unguarded: with any of an MCP server's, all of them."""


def gaps_in(
    outlines: Iterable[Outline], tools: Mapping[str, Schema], servers: Collection[str] = ()
) -> list[Gap]:
    """`tools` has each tool's parameters. An MCP server with none there is yet to be listed."""
    found = (
        gap
        for outline in outlines
        for gap in _Check(outline, tools, servers).gaps()
        if gap.word not in outline.intended
    )
    return list(dict.fromkeys(found))


def unmoved(
    outlines: Collection[Outline], before: Mapping[str, Schema], now: Mapping[str, Schema]
) -> Collection[Outline]:
    """The outlines that the change of tools from `before` to `now` cannot affect."""
    changed = {name for name in {*before, *now} if before.get(name) != now.get(name)}
    has_same_names = before.keys() == now.keys()

    def is_unmoved(glob: str) -> bool:
        # A glob that names no tool is held against the name of every one.
        return not _matching(glob, changed) and (has_same_names or bool(_matching(glob, now)))

    return [each for each in outlines if all(map(is_unmoved, each.nodes))] if changed else outlines


def server_of(glob: str, servers: Collection[str]) -> str | None:
    server, separator, _ = glob.partition(SEPARATOR)
    return server if separator and server in servers else None


class _Check:
    def __init__(
        self, outline: Outline, tools: Mapping[str, Schema], servers: Collection[str]
    ) -> None:
        self._outline = outline
        self._tools = tools
        self._servers = servers
        self._matched = {glob: _matching(glob, tools) for glob in outline.nodes}
        self._named = sorted({name for names in self._matched.values() for name in names})

    def gaps(self) -> Iterator[Gap]:
        for glob, names in self._matched.items():
            if glob == NEVER_REVIEWED:
                cause = f"the tool {glob} is never reviewed"
                yield self._gap(cause, "Take it out of `nodes`.", glob, [])
            elif not names:
                yield from self._misnamed(glob)
        of_servers = [glob for glob in self._matched if server_of(glob, self._servers)]
        if self._named or of_servers:
            reads = [read for source in self._outline.expressions for read in _reads_in(source)]
            yield from self._missing_fields(reads)
            if self._outline.table == "policy":
                yield from self._graph_comparisons(reads, self._named or of_servers)

    def _misnamed(self, glob: str) -> Iterator[Gap]:
        """A node that is no tool may be a step of an agent's, unless it has a server's prefix."""
        pieces = re.findall(r"[^\s,;|{}()]+", glob)
        if re.search("[,;|]", glob) and (meant := [n for n in pieces if n in self._tools]):
            fix = f"Give each node as a string of its own: {json.dumps(pieces)}."
            yield self._gap(f"no tool is named {glob!r}", fix, glob, meant)
            return
        if server := server_of(glob, self._servers):
            prefix = server + SEPARATOR
            own = [name.removeprefix(prefix) for name in self._tools if name.startswith(prefix)]
            if own:
                fix = _advice(glob.removeprefix(prefix), own, "tools", prefix)
                yield self._gap(f"the MCP server {server} has no tool {glob!r}", fix, glob, [glob])
            return
        likely = tool_meant_by(glob, self._tools.keys() - self._named)
        typed_server, separator, rest = glob.partition(SEPARATOR)
        if separator and (server := meant_by(typed_server, self._servers)):
            likely = server + separator + rest
        if likely:
            cause = f"no tool is named {glob!r}"
            yield self._gap(cause, f"Did you mean {likely!r}?", glob, [likely])

    def _missing_fields(self, reads: list[Read]) -> Iterator[Gap]:
        tested = {read.path for read in reads if read.how != "value"}
        tells_nodes_apart = any(read.path == ("node_id",) for read in reads)
        # A step of an agent's, or a tool that its server has yet to list, may have any field.
        knows_every_node = all(
            names and (glob in names or server_of(glob, self._servers))
            for glob, names in self._matched.items()
        )
        for read in reads:
            variable, field = read.path[0], read.path[-1]
            if variable != "data" or len(read.path) == 1 or not isinstance(field, str):
                continue
            lacks = {n: lack for n in self._named if (lack := lack_of(read, self._tools[n]))}
            others = list(dict.fromkeys(name for lack in lacks.values() for name in lack.others))
            without = [name for name, lack in lacks.items() if lack.is_certain]
            if len(lacks) == len(self._named) and meant_by(field, others):
                without = self._named
            elif read.path in tested or tells_nodes_apart:
                # That is how one policy covers several nodes, of which only some have the field.
                without = without if knows_every_node and without == self._named else []
            if without:
                cause = f"{spelt(read.path)} is not in the arguments of {_listed(without)}"
                yield self._gap(cause, _advice(field, others, "fields"), field, without)

    def _graph_comparisons(self, reads: list[Read], tools: list[str]) -> Iterator[Gap]:
        for read in reads:
            if read.path == ("graph_id",) and not any(
                node.kind == "literal" and node.value == CHAT for node in read.within.walk()
            ):
                cause = f"graph_id is always {CHAT!r} in a call of {_listed(tools)}"
                yield self._gap(cause, "Test agent instead.", "graph_id", tools)

    def _gap(self, cause: str, fix: str, word: str, tools: list[str]) -> Gap:
        concerns = {
            f"{server}{SEPARATOR}*" if (server := server_of(name, self._servers)) else name
            for name in tools
        }
        table, name = self._outline.table, self._outline.name
        return Gap(table, name, cause, fix, word, tuple(sorted(concerns)))


def _matching(glob: str, names: Collection[str]) -> list[str]:
    if is_plain(glob):
        return [glob] if glob in names else []
    return fnmatch.filter(names, glob)


def _reads_in(source: str) -> list[Read]:
    from handrail_service.cel.parser import parse  # Many files have no condition.

    try:
        return reads_of(parse(source))
    except ValueError:
        return []  # Whoever read the file has refused it, and said why.


def _advice(typed: str, names: list[str], noun: str, prefix: str = "") -> str:
    if likely := meant_by(typed, names) or closest(typed, names):
        return f"Did you mean {prefix + likely!r}?"
    return f"The {noun} there are {_listed(names)}." if names else f"There are no {noun} there."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
