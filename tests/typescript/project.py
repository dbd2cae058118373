"""Two projects of a user's, `ai-6` and `ai-7`, each with the packed SDK and that AI SDK."""

import re
import shutil
import subprocess
from pathlib import Path

from tests.harness import ROOT
from tests.harness.manual import examples_in
from tests.harness.supplies import output_of

PACKAGE = ROOT / "shared/typescript"
HERE = Path(__file__).parent


def build(folder, node_modules):
    """The agents and the manual's examples are compiled against the types in the tarball."""
    tarball = _pack(folder / "package", node_modules)
    older, recent = folder / "ai-6", folder / "ai-7"
    shutil.copytree(HERE / "agents", older)
    (older / "package.json").write_text('{"type": "module"}')
    output_of("npm", "install", "--offline", "--no-audit", tarball, cwd=older)
    shutil.copytree(older, recent)
    _link(older, {"ai": node_modules / "ai-6"})
    _link(recent, {"ai": node_modules / "ai"})
    _link(folder, {"@types/node": node_modules / "@types/node"})

    imports = 'import { model, sendRefund, user } from "./reader.js";\n'
    for number, example in enumerate(examples_in("typescript.md", "ts")):
        (recent / f"manual_{number}.ts").write_text(imports + example)
        imports += "".join(re.findall(r"^import .*\n", example, re.MULTILINE))

    # One run for all, since it takes seconds. It writes JavaScript even if the types are wrong.
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"]
    command = [node_modules / ".bin/tsc", *options, *folder.glob("ai-?/*.ts")]
    with (folder / "tsc.log").open("w") as log:
        subprocess.run(command, cwd=folder, stdout=log, stderr=log)


def _pack(folder, node_modules):
    shutil.copytree(PACKAGE, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    _link(folder, {".bin": node_modules / ".bin", "ai": node_modules / "ai-6"})
    output_of("npm", "pack", cwd=folder)
    [tarball] = folder.glob("*.tgz")
    return tarball


def _link(folder, packages):
    for name, target in packages.items():
        (folder / "node_modules" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "node_modules" / name).symlink_to(target)
