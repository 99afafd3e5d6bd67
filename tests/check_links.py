"""Checks that each link within the manual, and each page that the source names, leads somewhere."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file):
    text = file.read_text(errors="replace")
    if file.suffix not in (".md", ".ipynb"):
        return [(link, ROOT) for link in re.findall(r"\bdocs/[\w/-]+\.md", text)]
    prose = re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)
    return [(link, file.parent) for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose)]


def main():
    names = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard", ":!tests/fixtures"], cwd=ROOT, text=True
    )
    broken = 0
    for file in (ROOT / name for name in names.splitlines()):
        for link, folder in links(file) if file.exists() else []:
            path, _, anchor = link.partition("#")
            target = folder / path if path else file
            if not target.exists() or (anchor and anchor not in anchors(target)):
                print(f"{file.relative_to(ROOT)}: {link} leads nowhere")
                broken += 1
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
