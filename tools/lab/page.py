"""Packs the engine, the scripts and the lesson into one HTML file, in the folder that `tools/dev lab` builds in."""

import base64
import gzip
import html
import json
import re
import subprocess
import sys
from pathlib import Path

import markdown
from latex2mathml.converter import convert

from lesson import PICTURE, ROOT, Part, read_lesson

WEB = ROOT / "tools/web"
SCRIPTS = ["charts/*.js", "page/*.js", "report/*.js", "lab/*.js", "lab/screens/*.js", "lab.js"]
MOST_BYTES = 3_000_000
# The page may fetch nothing, and so cannot tell anyone of its use.
POLICY = "default-src 'none'; script-src 'unsafe-inline' 'wasm-unsafe-eval'; worker-src blob:; style-src 'unsafe-inline'; img-src data:"  # noqa: E501


def joined(patterns: list[str]) -> str:
    return "\n".join(file.read_text("utf-8") for pattern in patterns for file in sorted(WEB.glob(pattern)))


def as_html(text: str) -> str:
    """With the maths as MathML. The manual may not be beside the lab, so links and pictures are left out."""
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", PICTURE.sub("", text))
    formulas: list[str] = []

    def set_aside(formula: re.Match[str]) -> str:
        formulas.append(convert(formula[2], display="block" if formula[1] == "$$" else "inline"))
        return f"FORMULA{len(formulas) - 1}."

    page = markdown.markdown(re.sub(r"(\$\$?)([^$]+)\1", set_aside, text))
    return re.sub(r"FORMULA(\d+)\.", lambda mark: formulas[int(mark[1])], page)


def part_json(part: Part) -> dict[str, object]:
    return {
        "id": part.screen,
        "title": part.title,
        "lead": as_html(part.lead),
        "background": as_html(part.background),
        "question": as_html(part.prediction.text),
        "choices": part.prediction.choices,
        "right": part.right_choice,
        "answer": as_html(part.prediction.answer),
        "exercise": as_html(part.exercise.text),
        "solution": as_html(part.exercise.answer),
    }


def licences(build: Path) -> str:
    emscripten = next(build.glob("toolchain/lib/emscripten-*"))
    debian = Path("/usr/share/doc")
    files = {
        "Emscripten": emscripten / "LICENSE",
        "musl": emscripten / "system/lib/libc/musl/COPYRIGHT",
        "libc++": emscripten / "system/lib/libcxx/LICENSE.TXT",
        "Highway": debian / "libhwy-dev/copyright",
        "fmt": debian / "libfmt-dev/copyright",
        "fast_float": debian / "libfast-float-dev/copyright",
        "JSON for Modern C++": debian / "nlohmann-json3-dev/copyright",
        "toml++": debian / "libtomlplusplus-dev/copyright",
        "muparser": build / "muparser/LICENSE",
        "utf8proc": build / "utf8proc/LICENSE.md",
        "zlib": build / "zlib/LICENSE",
    }
    return "\n".join(f"=== {name} ===\n{file.read_text('utf-8')}" for name, file in files.items())


def lab_page(build: Path) -> str:
    described = subprocess.check_output([build / "toolchain/bin/node", WEB / "describe.js", build / "engine"])
    data = json.loads(described) | {
        "parts": [part_json(part) for part in read_lesson()[1]],
        "race": json.loads((ROOT / "tools/lab/race.json").read_text()),
    }
    engine = base64.b64encode(gzip.compress((build / "engine/engine.wasm").read_bytes(), mtime=0)).decode()
    scripts = {"worker": (build / "engine/engine.js").read_text() + joined(["worker.js"]), "page": joined(SCRIPTS)}
    assert not any(re.search("</script|<!--", script, re.IGNORECASE) for script in scripts.values())
    escaped = json.dumps(data).replace("<", "\\u003c")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="description" content="Train a transformer of 1000 layers in your browser, and watch its gradient flow.">
<title>deepnet lab</title><link rel="icon" href="data:,"><style>{joined(["page/*.css", "lab/*.css"])}</style></head>
<body><header></header><main></main><noscript>The lab needs JavaScript.</noscript>
<footer><details><summary>About this page</summary>
<p>Nothing here is a recording. This file holds deepnet's own C++ engine, which runs on your machine and sends nothing
anywhere. It is built with these libraries:</p><pre>{html.escape(licences(build))}</pre></details></footer>
<script id="lab" type="application/json">{escaped}</script>
<script id="engine" type="text/plain">{engine}</script>
<script id="worker" type="text/plain">{scripts["worker"]}</script>
<script>{scripts["page"]}</script></body></html>
"""


def main() -> None:
    build = Path(sys.argv[1])
    page = lab_page(build).encode()
    if len(page) > MOST_BYTES:
        sys.exit(f"The lab has grown to {len(page):,} bytes, and may have {MOST_BYTES:,}.")
    (build / "lab.html").write_bytes(page)
    print(f"wrote {build / 'lab.html'}, {len(page) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
