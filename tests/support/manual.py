"""Running the `sh` and `python` examples of a page of the manual."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_examples(text, workplace, request):
    """Run them in order, in a folder where the demo has been run. Returns what each `sh` example printed."""
    if any("../shared" in code for _, code in EXAMPLE.findall(text)):
        (workplace.parent / "shared").symlink_to(request.getfixturevalue("data").parent)
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.chdir(workplace)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names, printed = {}, {}
    for language, code in EXAMPLE.findall(text):
        if language == "python":
            exec(compile(code, "example", "exec"), names)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr
            printed[code] = done.stderr + done.stdout
    return printed
