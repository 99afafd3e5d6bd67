"""Runs the program for the cross-checks."""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def deepnet(*arguments, text=""):
    command = [ROOT / "build/python/bin/deepnet", *map(str, arguments), "--json"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def run_python_in(page, word):
    """Runs the manual's example that has `word` in it, and returns its variables."""
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    names = {}
    exec(next(example for example in examples if word in example), names)
    return names
