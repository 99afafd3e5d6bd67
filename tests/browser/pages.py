"""The program, and browsers that know what every page must get right. Set SCREENSHOTS to a folder to keep pictures."""

import os
import subprocess
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

ROOT = Path(__file__).resolve().parents[2]
LAB = (ROOT / "build-lab/lab.html").as_uri()


def deepnet(folder, command, statuses=(0,)):
    done = subprocess.run([ROOT / "build/deepnet", *command.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr
    return done.stdout


class Page:
    downloads = None

    def open(self, address, width=1300):
        self.get("about:blank")
        self.resize(width, 900)
        self.errors.clear()
        self.get(address)
        self.settle()

    def resize(self, width, height):
        self.browsing_context.set_viewport(self.current_window_handle, {"width": width, "height": height})

    def listen(self):
        self.errors = []
        self.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))
        self.set_script_timeout(120)

    def settle(self):
        """A picture is drawn in the frame after the one in which it got its size."""
        self.execute_async_script(
            "let n = 3; const next = () => n-- ? requestAnimationFrame(next) : arguments[0](); next()"
        )

    def wait_until(self, holds):
        return WebDriverWait(self, 120, poll_frequency=0.05).until(lambda _: holds())

    def one(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.execute_script("return document.querySelector(arguments[0]).textContent", selector)

    def download(self, button, name):
        button.click()
        file = self.downloads / name
        self.wait_until(lambda: file.exists() and file.stat().st_size > 0)
        text = file.read_text("utf-8")
        file.unlink()
        return text

    def check(self, name):
        """No error, no request, no picture left empty or broken, and nothing wider than the window."""
        self.settle()
        assert self.errors == []
        assert self.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert self.find_elements(By.CSS_SELECTOR, ".picture:empty, [d*=NaN], [x*=NaN], [y*=NaN]") == []
        width, needed, height = self.execute_script(
            "const page = document.documentElement; return [innerWidth, page.scrollWidth, page.scrollHeight]"
        )
        assert needed <= width
        if folder := os.environ.get("SCREENSHOTS"):
            self.resize(width, height)
            self.save_screenshot(f"{folder}/{name}-{self.name}.png")
            self.resize(width, 900)


class Chromium(Page, webdriver.Chrome):
    pass


class Firefox(Page, webdriver.Firefox):
    pass
