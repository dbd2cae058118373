"""The `[connection.NAME]` tables of `handrail.toml`."""

import re

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.connections import ConnectionTable


def read_connections(config: ConfigFile) -> dict[str, ConnectionTable]:
    tables = config.section("connection", dict[str, ConnectionTable], {})
    for name in tables:
        # It is part of the address that is registered at the provider.
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            rule = "a name is up to 64 letters, digits, hyphens and underscores"
            raise ConfigurationError(f"{config.path}: connection.{name}: {rule}")
    return tables
