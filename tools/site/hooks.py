"""What MkDocs needs besides the manual, and the few ways in which its Markdown differs from GitHub's."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]
KATEX = Path("/usr/share/javascript/katex")
FOLDERS = ["examples", "recipes"]  # which the manual links to, and a static host does not list


def on_files(files: Files, config: MkDocsConfig) -> Files:
    copied = {
        "lab.html": ROOT / "build-lab/lab.html",
        "report.html": ROOT / "build-lab/sample/report.html",
        "site.css": ROOT / "tools/site/site.css",
        "maths.js": ROOT / "tools/site/maths.js",
        "katex/LICENSE.txt": Path("/usr/share/doc/libjs-katex/copyright"),
        **{f"katex/{name}": KATEX / name for name in ("katex.min.css", "katex.min.js")},
        **{f"katex/fonts/{font.name}": font for font in (KATEX / "fonts").glob("*.woff2")},
    }
    for name, source in copied.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))
    for folder in FOLDERS:
        names = sorted(file.name for file in (ROOT / "docs" / folder).glob("[!.]*.*"))
        listing = f"# {folder.title()}\n\n" + "".join(f"- [{name}]({name})\n" for name in names)
        files.append(File.generated(config, f"{folder}/index.md", content=listing))
    readme = (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")
    # Here the lab itself is at hand.
    readme = readme.replace(".png)](the-lab.md)", ".png)](lab.html)\n\n**[Open the lab](lab.html)**")
    files.append(File.generated(config, "index.md", content=readme))
    return files


def on_page_markdown(markdown: str, **_others: object) -> str:
    markdown = re.sub(r"`(#screen=\w+)`", r"[open it](lab.html\1)", markdown)
    for folder in FOLDERS:
        markdown = markdown.replace(f"]({folder})", f"]({folder}/index.md)")
    return markdown.replace("../README.md", "index.md").replace("<details>", "<details markdown>")
