"""Times the lab in a browser against one AVX2 core of the program. They take turns, and each gets its best round."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from selenium import webdriver

ROOT = Path(__file__).resolve().parents[2]
RACE = json.loads((ROOT / "tools/lab/race.json").read_text())
Flags = dict[str, object]
ROWS: Flags = {"max-length": 6, "lr": 1e-2}
STEPS: dict[str, Flags] = {
    "deepnorm-adam 50+50, width 32": {"scheme": "deepnorm-adam", "layers": 50, "dim": 32, "ffn-dim": 64},
    "postnorm 50+50, width 32": {"scheme": "postnorm", "layers": 50, "dim": 32, "ffn-dim": 64},
    "deepnorm-adam 500+500, width 16": {"scheme": "deepnorm-adam", "layers": 500, "dim": 16, "ffn-dim": 32},
    "postnorm 500+500, width 16": {"scheme": "postnorm", "layers": 500, "dim": 16, "ffn-dim": 32},
}
RUN = """const [command, flags, done] = arguments;
const [start, steps] = [performance.now(), []];
deepnet[command](flags, { onEvent: ({ row }) => row && steps.push(row.seconds) }).then((result) =>
  done({ seconds: (performance.now() - start) / 1000, steps, right: result.valid?.exact_match ?? null }));"""


def open_browser(name: str) -> webdriver.Remote:
    if name == "firefox":
        firefox = webdriver.FirefoxOptions()
        firefox.add_argument("--headless")
        firefox.binary_location = shutil.which("firefox-esr") or "firefox"
        return webdriver.Firefox(firefox, webdriver.FirefoxService(os.environ["GECKODRIVER"]))
    chromium = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu"):
        chromium.add_argument(flag)
    return webdriver.Chrome(chromium, webdriver.ChromeService(shutil.which("chromedriver")))


def program_steps(flags: Flags) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        words = [f"--{name}={value}" for name, value in (flags | {"threads": 1, "shards": 1}).items()]
        command = [str(ROOT / "build-lab/avx2/deepnet"), "train", *words, "--no-snapshots", "--save-dir", folder]
        subprocess.run(command, check=True, capture_output=True)
        return [json.loads(row)["seconds"] for row in (Path(folder) / "metrics.jsonl").read_text().splitlines()]


def typical(steps: list[float]) -> float:
    """Of the updates after the first 50, which log every layer, and in which Post-Norm collapses."""
    return statistics.median(steps[50:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", choices=["chromium", "firefox"], default="chromium")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with open_browser(arguments.browser) as browser:
        browser.set_script_timeout(600)
        browser.get((ROOT / "build-lab/lab.html").as_uri())
        time.sleep(2)  # as a student reads the question
        probes = [browser.execute_async_script(RUN, "probe", {"layers": 50})["seconds"] for _ in range(6)]
        print(f"A probe of 50+50, width 64: {probes[0]:.2f} s the first time, then {statistics.median(probes[1:]):.2f}")
        for name, model in STEPS.items():
            flags = model | ROWS | {"max-update": 80}
            lab, program = [], []
            for _ in range(arguments.rounds):
                lab.append(typical(browser.execute_async_script(RUN, "train", flags)["steps"]))
                program.append(typical(program_steps(flags)))
            print(f"A step of {name}: {min(lab):.4f} s against {min(program):.4f}, {min(lab) / min(program):.2f} times")
        thousand = RACE["flags"] | {"scheme": "deepnorm-adam", "layers": 500}
        run = browser.execute_async_script(RUN, "train", thousand | {"lr": RACE["rates"]["deepnorm-adam"]["500"]})
        print(f"500+500 layers, as in the race: {run['right']:.0%} of the rows right, after {run['seconds']:.0f} s")


if __name__ == "__main__":
    main()
