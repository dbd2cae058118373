"""`handrail-hook`, run as each coding agent would run it. The real clients are never started."""
