"""What every table of `handrail.toml` shares."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def expand_variables(text: str) -> str:
    """Replace each `${NAME}` with that environment variable, or the file in `NAME_FILE`."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1]
        if value := os.environ.get(name, "").strip():
            return value
        if path := os.environ.get(f"{name}_FILE", "").strip():
            try:
                return Path(path).read_text(encoding="utf-8-sig").strip()
            except OSError as error:
                raise ValueError(f"cannot read the file in {name}_FILE: {error}") from None
        raise ValueError(f"the environment variable {name} is not set")

    return re.sub(r"\$\{(\w+)\}", value_of, text)


Expanded = Annotated[str, AfterValidator(expand_variables)]


class Section(BaseModel):
    """A table of the file. A wrong or unknown key is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, hide_input_in_errors=True)
