"""What the tool runner takes from `handrail.toml` at each reload."""

from dataclasses import dataclass

from handrail.errors import ConfigurationError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.policies import (
    ExampleTable,
    MarkTable,
    PolicyTable,
    TotalTable,
)
from handrail_service.policy_checks.mistakes import refuse
from handrail_service.policy_checks.outlines import Outline, outlines_of
from handrail_service.policy_checks.unmet import mistaken_in


@dataclass(frozen=True, slots=True)
class Rules:
    outlines: list[Outline]
    public_tools: list[str]
    marks: list[MarkTable]

    @classmethod
    def read(cls, config: ConfigFile) -> "Rules":
        """Refuses all that can be seen to be wrong without the tools, and without judging."""
        policies = config.section("policy", list[PolicyTable], [])
        totals = config.section("total", list[TotalTable], [])
        marks = config.section("mark", list[MarkTable], [])
        config.section("example", list[ExampleTable], [])
        sources = {f"policy.{number}.when": each.when for number, each in enumerate(policies)}
        for number, total in enumerate(totals):
            sources[f"total.{number}.sum"] = total.sum
            sources |= {f"total.{number}.per.{n}": each for n, each in enumerate(total.per)}
        for key, source in sources.items():
            if source is not None:
                _check_syntax(source, f"{config.path}: {key}")
        refuse(config.path, mistaken_in(policies))
        public_tools = config.section("public_tools", list[str], [])
        return cls(outlines_of(policies, totals, marks), public_tools, marks)

    @property
    def nodes(self) -> list[str]:
        """The globs that policies name."""
        return [glob for each in self.outlines if each.table == "policy" for glob in each.nodes]


def _check_syntax(source: str, place: str) -> None:
    from handrail_service.cel.parser import parse  # Many files have no condition.

    try:
        parse(source)
    except ValueError as error:
        raise ConfigurationError(f"{place}: {error}") from None
