"""The hook's two settings.

Unlike the SDK it never reads `./.handrail/env`, or a project could choose its own review service.
"""

import os
import re
from urllib.parse import urlsplit

from handrail.hook.blocked import Blocked

_KEY = re.compile(r"hr_[A-Za-z0-9_-]+")
MAKE_A_KEY = "Make one with `handrail keys create NAME --personal`."


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def review_url() -> str:
    url = _required("HANDRAIL_REVIEW_URL", "Set it to Handrail's address.")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[@?#\s]", url):
        raise Blocked("HANDRAIL_REVIEW_URL must be an address such as https://example.org/handrail")
    return url.rstrip("/")


def key() -> str:
    found = _required("HANDRAIL_KEY", MAKE_A_KEY)
    if not _KEY.fullmatch(found):
        raise Blocked(f"HANDRAIL_KEY must hold a key, which starts with hr_. {MAKE_A_KEY}")
    return found


def _required(name: str, advice: str) -> str:
    value = variable(name)
    if path := variable(f"{name}_FILE"):
        if value:
            raise Blocked(f"Set {name} or {name}_FILE, not both.")
        try:
            with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123 - pathlib is slow to load
                value = file.read(4096).strip()
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
            raise Blocked(f"Cannot read the file in {name}_FILE: {cause}") from None
    if not value:
        raise Blocked(f"{name} is not set. {advice}")
    return value
