"""Runs the program for the cross-checks."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def deepnet(*arguments, text=""):
    command = [ROOT / "build" / "deepnet", *map(str, arguments), "--json"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)
