"""Holding the policies in force against the tools, as either changes.

Some mistakes cannot keep a file from loading: those that show only once an MCP server lists its
tools, and those in a file that the review service has and we do not. A person then decides every
call that such a mistake may concern.
"""

import asyncio
from collections.abc import Collection, Sequence

import structlog
from prometheus_client import CollectorRegistry, Gauge

from handrail.schemas.references import Schema
from handrail_service.policy_checks.outlines import Outline
from handrail_tools.policies.gaps import Gap, gaps_in, unmoved
from handrail_tools.toolbox.registry import Registry

log = structlog.get_logger()


class GapWatch:
    def __init__(
        self, registry: Registry, servers: Collection[str], metrics: CollectorRegistry
    ) -> None:
        self._registry = registry
        self._servers = servers
        self._own: Sequence[Outline] = ()
        self._tools: dict[str, Schema] = {}
        self._found: dict[Outline, list[Gap]] = {}
        self._gaps: list[Gap] = []
        Gauge(
            "handrail_policy_mistakes",
            "Mistakes in the policies in force, for which people must decide some tools' calls",
            registry=metrics,
        ).set_function(lambda: len(self._gaps))
        registry.on_change(self._look)

    def follow(self, outlines: Sequence[Outline]) -> None:
        """Check these policies, which are from this runner's own file, against the tools."""
        self._own = outlines
        self._look()

    async def new_in(self, draft: Sequence[Outline]) -> list[Gap]:
        """The gaps that `draft` adds.

        Those that we know of already must not block a change of the file.
        """
        gaps = await asyncio.to_thread(gaps_in, draft, self._tools, self._servers)
        known = [gap for outline in self._own for gap in self._found[outline]]
        return [gap for gap in gaps if gap not in known]

    def _look(self) -> None:
        tools = self._registry.parameters()
        known = {each: self._found[each] for each in unmoved(self._found, self._tools, tools)}
        self._tools = tools
        self._found = {
            each: known[each] if each in known else gaps_in([each], tools, self._servers)
            for each in dict.fromkeys([*self._own, *self._registry.heard_outlines])
        }
        before, self._gaps = self._gaps, [gap for gaps in self._found.values() for gap in gaps]
        for gap in self._gaps:
            if gap not in before:
                effect = f"a person decides every call of {', '.join(gap.concerns)}"
                log.error("policy_gap", problem=gap.problem, advice=gap.advice, effect=effect)
        self._registry.leave_to_people({glob for gap in self._gaps for glob in gap.concerns})
