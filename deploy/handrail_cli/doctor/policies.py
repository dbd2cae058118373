"""Checks that there are policies where there were, and that they guard what they are meant to."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.errors import ConfigurationError
from handrail_cli.doctor.finding import Finding
from handrail_cli.toolset import Toolset
from handrail_review.policy_changes.storage import in_force as audit_policies
from handrail_service.configuration.file import ConfigFile
from handrail_service.continuity.missing_file import check_needs_no_file
from handrail_tools.restrictions import storage as restrictions

_KNOWS_POLICIES = {"review": audit_policies.knows_policies, "tools": restrictions.knows_policies}


async def check(names: Sequence[str], values: Mapping[str, str]) -> list[Finding]:
    """For the services of these names."""
    readers = [name for name in names if name in _KNOWS_POLICIES]
    path = Path(values["HANDRAIL_CONFIG"]) if values.get("HANDRAIL_CONFIG") else None
    if not ConfigFile.is_missing_at(path):
        return await _gaps(path, "tools" in readers) if readers else []
    try:
        for name in readers if "HANDRAIL_DATABASE_URL" in values else ():
            await check_needs_no_file(values["HANDRAIL_DATABASE_URL"], _KNOWS_POLICIES[name])
    except ConfigurationError as error:
        return [Finding("policies", "problem", str(error))]
    return []


async def _gaps(path: Path | None, is_runner_checked: bool) -> list[Finding]:
    try:
        file = ConfigFile.read(path)
        toolset = Toolset(file)
    except ConfigurationError:
        return []  # The check of each service's start-up reports it.
    shown_by_start_up = toolset.gaps() if is_runner_checked else []
    await toolset.list_servers()
    return [
        Finding("policies", "problem", f"{file.path}: {gap.problem}", gap.advice)
        for gap in toolset.gaps()
        if gap not in shown_by_start_up
    ]
