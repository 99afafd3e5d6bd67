#!/usr/bin/env python3
"""The command `deepnet` of the Python package. It becomes the program, without importing the package."""

import importlib.util
import os
import sys

package = importlib.util.find_spec("deepnet")
if package is None or package.origin is None:
    sys.exit("deepnet: the Python package that holds the program is not installed")
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "deepnet"), ["deepnet", *sys.argv[1:]])
