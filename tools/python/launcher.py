#!/usr/bin/env python3
"""The command `deepnet` of the Python package. It becomes the program, without importing the package.

The program calls back with --helper for what only Python can do.
"""

import importlib.util
import os
import runpy
import sys

package = importlib.util.find_spec("deepnet")
if package is None or package.origin is None:
    sys.exit("deepnet: the Python package that holds the program is not installed")
folder = os.path.dirname(package.origin)
if sys.argv[1:] == ["--helper"]:
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    runpy.run_path(os.path.join(folder, "_helper.py"), run_name="__main__")
else:
    os.environ["DEEPNET_HELPER"] = os.path.abspath(__file__)
    os.execv(os.path.join(folder, "bin", "deepnet"), ["deepnet", *sys.argv[1:]])
