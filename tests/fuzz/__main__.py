"""Runs atheris on each parser in turn. An input that breaks one is saved among the findings."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

PACKAGES = ["handrail_service", "handrail_review", "handrail_tools", "rstream", "lark"]

with atheris.instrument_imports(include=PACKAGES):
    from tests.fuzz.targets import FINDINGS, SEEDS, TARGETS


def fuzz(name, seconds, corpus):
    """Ends the process, as libFuzzer always does."""
    for number, seed in enumerate(SEEDS[TARGETS[name]]):
        (corpus / str(number)).write_bytes(seed)
    FINDINGS.mkdir(exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-max_len=8192"]
    report = [f"-artifact_prefix={FINDINGS / name}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([name, str(corpus), *limits, *report], TARGETS[name])
    atheris.Fuzz()


def survives(name, seconds):
    print(f"Fuzzing {name} for {seconds} s", flush=True)
    with tempfile.TemporaryDirectory() as corpus:
        options = [name, f"--seconds={seconds}", f"--corpus={corpus}"]
        return subprocess.run([sys.executable, "-m", "tests.fuzz", *options]).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(TARGETS)}; all by default")
    parser.add_argument("--seconds", type=int, default=20, help="for each parser")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.seconds < 1 or set(asked.names) - set(TARGETS):
        parser.error(f"give at least 1 second, and names among {', '.join(TARGETS)}")
    if asked.corpus:
        fuzz(asked.names[0], asked.seconds, asked.corpus)
    if broken := [name for name in asked.names or TARGETS if not survives(name, asked.seconds)]:
        sys.exit(f"Failed: {', '.join(broken)}. The inputs are in {FINDINGS}")


main()
