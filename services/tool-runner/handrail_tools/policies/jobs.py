"""Putting the file's rules in force, at the start and at a reload. Its tools wait for a restart."""

import asyncio

import structlog

from handrail_service.configuration.file import ConfigFile
from handrail_service.continuity.missing_file import MissingFile
from handrail_service.policy_checks.mistakes import refuse
from handrail_service.process.health import Health
from handrail_service.process.reloading import Reloader
from handrail_service.storage.database import Database
from handrail_tools.mcp_servers.config import read_servers
from handrail_tools.policies.commands.gap_watch import GapWatch
from handrail_tools.policies.gaps import gaps_in
from handrail_tools.policies.rules import Rules
from handrail_tools.restrictions.storage import knows_policies
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.toolbox.registry import Registry

log = structlog.get_logger()


class RulesInForce:
    def __init__(
        self,
        config: ConfigFile,
        registry: Registry,
        marker: Marker,
        database: Database,
        health: Health,
    ) -> None:
        """Make it once the Python tools are on offer. Raises `ConfigurationError`."""
        self._registry = registry
        self._marker = marker
        self._first = config
        self._missing = MissingFile(config, database, knows_policies)
        rules, servers = Rules.read(config), list(read_servers(config))
        refuse(config.path, gaps_in(rules.outlines, registry.parameters(), servers))
        self.gaps = GapWatch(registry, servers, health.registry)
        self._put_in_force(rules)
        self.reload = Reloader(config, self._read, self._adopt, health).run

    async def _read(self, config: ConfigFile) -> Rules:
        rules = await asyncio.to_thread(Rules.read, config)
        if keys := config.needs_restart_after(self._first):
            log.warning("restart_needed", keys=keys)
        refuse(config.path, await self.gaps.new_in(rules.outlines))
        return rules

    def _adopt(self, rules: Rules) -> None:
        self._put_in_force(rules)
        self._missing.found()

    def _put_in_force(self, rules: Rules) -> None:
        self._registry.name_own(rules.nodes, rules.public_tools)
        self._marker.follow_own(rules.marks)
        self.gaps.follow(rules.outlines)
