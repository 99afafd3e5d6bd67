"""usage: licences.py CONDA_PREFIX DIST_INFO LIBRARY...

Copies into a wheel the licences of the conda packages that the libraries come from.
"""

import json
import shutil
import sys
from pathlib import Path


def main(prefix: Path, dist_info: Path, *libraries: Path) -> None:
    files = {str(library.resolve().relative_to(prefix.resolve())) for library in libraries}
    for record in (prefix / "conda-meta").glob("*.json"):
        package = json.loads(record.read_bytes())
        if files.isdisjoint(package["files"]):
            continue
        folder = dist_info / "licenses" / package["name"]
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "ABOUT").write_text(
            f"{package['name']} {package['version']} from conda-forge: {package['license']}\n"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
