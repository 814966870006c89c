"""Print a Markdown table of the named benchmarks, or of all."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

available = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
names = sys.argv[1:] or available
if unknown := set(names) - set(available):
    sys.exit(f"Unknown benchmark {min(unknown)}. Choose from: {', '.join(available)}.")
if len(names) > 1:
    # A process each, so that one peer's threads and memory do not weigh on the next.
    sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", name]) for name in names))
print(f"\n| {names[0]} | splatscore | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
for row in import_module(f"benchmarks.bench_{names[0]}").rows():
    print(row, flush=True)
