"""Saves the lesson's pictures from the pages that its commands wrote, as the button under each figure would."""

import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# By page: the figure's name there, and the picture's in docs/images.
LESSON = {
    "norm.html": {"probe-grad_norm": "gradient-by-layer"},
    "thousand.html": {"probe-grad_norm": "thousand-gradients"},
    "laws.html": {
        "law-grad_last": "last-gradient",
        "law-similarity-by-layer": "similarity-by-layer",
        "law-update_sgd": "update-by-depth",
    },
    "cures/report.html": {name: name for name in ("model-update", "norm-input", "smallest-gradient")},
    "used.html": {"probe-lens_loss": "lens-loss"},
}
PROBED = {"grad_norm": "gradient", "token_similarity": "similarity", "skipped": "skipped"}
REAL_MODELS = {
    f"{state}.html": {f"probe-{figure}": f"real-{state}-{name}" for figure, name in PROBED.items()}
    for state in ("fresh", "trained")
}
PICTURES = {"gradient-flow.md": LESSON, "real-models.md": REAL_MODELS}
SVG_OF = "return new XMLSerializer().serializeToString(document.querySelector(`[data-name='${arguments[0]}'] svg`))"


def draw(chapter, pages, images):
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--window-size=1300,900"):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        for page, figures in PICTURES[chapter].items():
            browser.get((pages / page).as_uri())
            for figure, name in figures.items():
                (images / f"{name}.svg").write_text(browser.execute_script(SVG_OF, figure) + "\n")
