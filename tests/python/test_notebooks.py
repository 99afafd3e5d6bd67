"""A real Jupyter kernel, and a real browser for what it shows."""

import pickle
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel
from nbclient import NotebookClient
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

import deepnet
from conftest import ROOT


def test_the_lesson_runs_and_shows_figures_that_exist():
    notebook = nbformat.read(ROOT / "docs/gradient-flow.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    frames = [page for output in outputs if "<iframe" in (page := output.get("data", {}).get("text/html", ""))]
    frames += [deepnet.report(deepnet.probe(), deepnet.audit())._repr_html_()]
    frames += [deepnet.report(deepnet.probe()).figure('"><b>')._repr_html_()]
    Path("page.html").write_text('<!DOCTYPE html><meta charset="utf-8">' + "".join(frames), "utf-8")

    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-background-networking"):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        browser.get(Path("page.html").absolute().as_uri())
        shown = []
        for frame in browser.find_elements(By.TAG_NAME, "iframe"):
            browser.execute_script("arguments[0].scrollIntoView()", frame)
            browser.switch_to.frame(frame)
            drawn = "!document.querySelector('.picture:empty')"
            fits = f"return {drawn} && document.documentElement.scrollHeight <= innerHeight"
            WebDriverWait(browser, 10).until(lambda browser, fits=fits: browser.execute_script(fits))
            shown.append(
                (
                    len(browser.find_elements(By.CSS_SELECTOR, ".picture > svg")),
                    browser.find_element(By.TAG_NAME, "main").text,
                )
            )
            browser.switch_to.parent_frame()
    *lesson, whole, unknown = shown
    assert [count for count, _text in lesson] == [1] * 5
    printed = "".join(output.get("text", "") for output in outputs)
    assert "50 such layers pass on 2.04e-10" in printed and "vanishes exponentially" in printed
    assert whole[0] > 5
    assert "probe-grad_norm" in whole[1]
    assert re.match('This report has no figure called "><b>. It has: probe-grad_norm, ', unknown[1])


def test_a_figure_is_saved_with_no_browser():
    report = deepnet.report(deepnet.probe(layers=2), title="mine")
    report.figure("probe-token_similarity").save("similarity.svg")
    report.save(Path("first.pdf"))
    pickle.loads(pickle.dumps(report)).save("page.html")
    assert "similarity of tokens" in Path("similarity.svg").read_text("utf-8")
    assert Path("first.pdf").read_bytes().startswith(b"%PDF-")
    assert Path("page.html").read_text("utf-8") == report.html


def test_a_report_saves_what_it_showed(monkeypatch):
    toy = {"save_dir": "a", "layers": 1, "dim": 8, "ffn_dim": 8}
    deepnet.train(max_update=3, **toy)
    report = deepnet.report("a", output="then.svg")
    deepnet.train(max_update=9, resume=True, **toy)
    assert deepnet.report("a").html != report.html
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    report.save("page.html")
    assert Path("page.html").read_text("utf-8") == report.html
    with pytest.raises(deepnet.UsageError, match="destroy an input"):
        report.save("../a/metrics.jsonl", overwrite=True)
    shutil.rmtree("../a")
    report.save("now.svg")
    assert Path("now.svg").read_bytes() == Path("../then.svg").read_bytes()


def test_the_kernel_lives_through_an_interrupt():
    with run_kernel() as client:
        progress = []

        def interrupt_at_progress(message):
            progress.append(message["content"].get("text", ""))
            if "\rupdate" in progress[-1] and "\rupdate" not in "".join(progress[:-1]):
                client.parent.interrupt_kernel()

        code = "import deepnet; deepnet.train(save_dir='a', max_update=10**8)"
        reply = client.execute_interactive(code, output_hook=interrupt_at_progress, timeout=120)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        reply = client.execute_interactive("assert deepnet.load('a').summary['status'] == 'interrupted'", timeout=60)
        assert reply["content"]["status"] == "ok"
