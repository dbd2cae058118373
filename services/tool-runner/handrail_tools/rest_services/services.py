"""All the REST services of `handrail.toml`, feeding the registry."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import structlog

from handrail import jsontext
from handrail.errors import ConfigurationError, InvalidData
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.tools import OpenApiTable
from handrail_tools.rest_services.document import Json, Unusable, parse
from handrail_tools.rest_services.operations import header_key, listed_in, operation_of
from handrail_tools.rest_services.schemas import Schemas
from handrail_tools.rest_services.tool import RestTool, Service
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.outside import (
    check_connection,
    check_prefix,
    fault_in_hide,
    offered_among,
)
from handrail_tools.toolbox.registry import Registry

SOURCE = "openapi."
MAX_DOCUMENT_BYTES = 128 * 1024**2
# A schema travels with each request for a review.
MAX_SCHEMA_BYTES = 512 * 1024

log = structlog.get_logger()


@dataclass
class Loaded:
    service: Service
    tools: list[RestTool] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """The name of each operation that cannot be offered, and why."""


class RestServices:
    def __init__(self, config: ConfigFile, settings: ToolsSettings, registry: Registry) -> None:
        self._loaded = load_services(config, settings.tool_timeout)
        for each in self._loaded:
            registry.put(SOURCE + each.service.name, each.tools)
            for name, cause in each.left_out:
                log.warning(
                    "openapi_operation_skipped",
                    service=each.service.name,
                    operation=name,
                    cause=cause,
                )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            for each in self._loaded:
                await each.service.close()


def load_services(config: ConfigFile, usual_timeout: float = math.inf) -> list[Loaded]:
    """No request is sent. Raises `ConfigurationError`."""
    loaded = []
    for name, table in config.section("openapi", dict[str, OpenApiTable], {}).items():
        place = f"{config.path}: openapi.{name}"
        check_prefix(name, place)
        check_connection(table, table.url, config, place)
        if "idempotency-key" in map(header_key, table.headers):
            raise ConfigurationError(f"{place}: Handrail gives each call its own Idempotency-Key")
        if not urlsplit(table.url).hostname or "{" in table.url:
            raise ConfigurationError(f"{place}: `url` must name a host, and have no {{variable}}")
        if "://" in table.spec:
            raise ConfigurationError(f"{place}: `spec` is never fetched; save it in a file")
        document = _read(config.folder / table.spec, place)
        loaded.append(_load(Service(name, table, usual_timeout), document, place))
    return loaded


def _read(path: Path, place: str) -> Json:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise InvalidData(f"it is over {MAX_DOCUMENT_BYTES} bytes")
        return parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigurationError(f"{place}: {path} is not UTF-8; save it as UTF-8") from None
    except (OSError, InvalidData) as error:
        raise ConfigurationError(f"{place}: cannot read {path}: {error}") from None


def _load(service: Service, document: Json, place: str) -> Loaded:
    table, listed, schemas = service.table, listed_in(document), Schemas(document)
    own_names = [each.name for each in listed]
    if mistake := fault_in_hide(own_names, service.name, table.hide):
        raise ConfigurationError(f"{place}: {mistake}")
    offered = offered_among(own_names, service.name, table)
    fixed = {("header", header_key(name)) for name in table.headers}
    fixed |= {("query", name) for name, _ in parse_qsl(urlsplit(table.url).query)}
    paths = defaultdict(list)
    for each in listed:
        paths[each.method].append(each.path)
    loaded, names = Loaded(service), set()
    for each in listed:
        if each.name not in offered:
            continue
        try:
            operation = operation_of(each, document, schemas, fixed)
            tool = RestTool(service, each.name, operation, paths[each.method])
            tool._check_definition()
            if len(jsontext.dumps(tool.parameters)) > MAX_SCHEMA_BYTES:
                raise Unusable(f"its schema is over {MAX_SCHEMA_BYTES} bytes")
            if tool.name in names:
                raise Unusable(f"another tool is named {tool.name}")
        except (Unusable, ConfigurationError, RecursionError) as fault:
            loaded.left_out.append((each.name, str(fault)))
        else:
            loaded.tools.append(tool)
            names.add(tool.name)
    return loaded
