"""The manual's examples, for tests to run."""

import re

from tests.harness import ROOT


def examples_in(page, language):
    """The fenced blocks of one language on a page of docs/, in order."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
