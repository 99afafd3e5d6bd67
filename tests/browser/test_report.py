"""Drives the report in Chromium."""

import json
import math
import re
import subprocess
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

from pages import deepnet

HEADER = "step,stack,layer,grad_norm,weight_norm,update_norm,output_rms,norm_input_rms,branch_ratio\n"


@pytest.fixture
def browser(chromium):
    return chromium


def show(browser, page, width=1300):
    browser.open(page.as_uri(), width)
    browser.check(f"{page.stem}-{width}")
    return {figure.get_attribute("data-name"): figure for figure in browser.find_elements(By.TAG_NAME, "figure")}


def hover(browser, figure):
    browser.settle()
    picture = figure.find_element(By.CLASS_NAME, "picture")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", picture)
    webdriver.ActionChains(browser, duration=0).move_to_element(picture).perform()
    return browser.find_element(By.ID, "tooltip").text


def setup_of(figure):
    return " ".join(line.text for line in figure.find_elements(By.CSS_SELECTOR, "text.setup"))


def check_figures(browser, figures):
    for name, figure in figures.items():
        assert len(figure.find_elements(By.CSS_SELECTOR, "text.axis")) == 2, name
        axes = [axis.text for axis in figure.find_elements(By.CSS_SELECTOR, "text.axis")]
        assert not any("_" in axis for axis in axes), name  # words, not the code's names
        assert " layers" in setup_of(figure), name
        assert len(figure.find_element(By.TAG_NAME, "figcaption").text) > 60, name
        assert "L = " in (text := hover(browser, figure)) or "layer" in text or "update" in text, name


@pytest.mark.parametrize("depth", [3, 50, 500])
def test_runs_draw_at_every_depth_and_width(browser, tmp_path, depth):
    size = f"--encoder-layers {depth} --decoder-layers {depth} --dim 16 --ffn-dim 16 --max-update 8 --batch-size 2"
    size += " --max-length 2 --no-snapshots"
    for scheme in ("postnorm", "rezero"):
        deepnet(tmp_path, f"train {size} --scheme {scheme} --save-dir {scheme}")
    deepnet(tmp_path, f"train {size} --optimizer sgd --lr 1e30 --save-dir broken", [3])
    deepnet(tmp_path, f"report postnorm rezero broken --output runs{depth}.html")
    for width in (380, 1300):
        figures = show(browser, tmp_path / f"runs{depth}.html", width)
        assert len(figures) == 14 and "layers-output_rms" in figures
    check_figures(browser, figures)
    assert f"{depth}+{depth} layers, width 16, the reverse task" in setup_of(figures["loss"])
    assert "SGD at 1e+30" in setup_of(figures["heat-broken"])
    assert "NaN" in figures["layers-grad_norm"].text
    assert "0/underflow" in figures["layers-grad_norm"].text  # ReZero's encoder at first, and a deep Post-Norm


def test_laws_and_sweeps_draw_and_save(browser, tmp_path):
    deepnet(tmp_path, "verify --depths 2,4,8 --seeds 2 --dim 16 --output laws.json", [0, 3])
    deepnet(tmp_path, "sweep --depths 1,2,3 --lrs 1e-3,1e-2,1e30 --dim 16 --max-update 5 --save-dir grid")
    deepnet(tmp_path, "report laws.json grid --title <i>x</i> --output studies.html")
    for width in (380, 1300):
        figures = show(browser, tmp_path / "studies.html", width)
        assert len(figures) == 18
    check_figures(browser, figures)
    assert browser.find_element(By.TAG_NAME, "h1").text == "<i>x</i>"
    assert "diverged" in figures["sweep-deepnorm-50"].text

    saved = browser.download(figures["law-grad_last"].find_elements(By.TAG_NAME, "button")[-1], "law-grad_last.svg")
    assert "The last layer's gradient" in "".join(ElementTree.fromstring(saved).itertext())
    deepnet(tmp_path, "report laws.json grid --figure law-grad_last --output saved.svg")
    assert (tmp_path / "saved.svg").read_text().startswith(saved)

    assert "postnorm's bound, slope +1.72" in figures["law-update_sgd"].text
    assert "prenorm's bound" not in figures["law-update_sgd"].text
    deepnet(tmp_path, "report laws.json grid --figure law-update_sgd --output saved.pdf")
    assert "deepnorm's bound" in subprocess.check_output(["pdftotext", tmp_path / "saved.pdf", "-"], text=True)


def test_it_opens_on_its_finding_and_hides_and_zooms(browser, tmp_path):
    (tmp_path / "p.json").write_text(deepnet(tmp_path, "probe --scheme postnorm,deepnorm --layers 50 --json"))
    deepnet(tmp_path, "verify --depths 2,4 --seeds 1 --dim 16 --output laws.json", [0, 3])
    deepnet(tmp_path, "report p.json laws.json --output both.html")
    figures = show(browser, tmp_path / "both.html")
    assert browser.text(".finding") == "The gradient vanishes down the decoder of postnorm."
    first = figures["probe-grad_norm"]
    assert first.rect["y"] < 200 and figures["law-grad_last"].rect["y"] < 200

    def ticks():
        browser.settle()
        return [tick.text for tick in first.find_elements(By.CSS_SELECTOR, "text[text-anchor=end]")]

    assert "10⁻⁶" in ticks() or "10⁻⁸" in ticks()
    first.find_element(By.CSS_SELECTOR, "[data-key=postnorm]").send_keys(Keys.SPACE)
    assert not any("⁻" in tick for tick in ticks())
    assert browser.switch_to.active_element.get_attribute("aria-pressed") == "false"
    assert "postnorm" not in hover(browser, first)

    picture = first.find_element(By.CLASS_NAME, "picture")
    drag = webdriver.ActionChains(browser, duration=0).move_to_element_with_offset(picture, 150, 40)
    drag.click_and_hold().move_by_offset(100, 0).release().perform()
    assert re.search(r"decoder layer 3\d", hover(browser, first))
    first.find_element(By.CSS_SELECTOR, "[aria-label='Show all']").click()
    browser.settle()
    picture.send_keys(Keys.LEFT * 20)
    assert "encoder layer 0" in browser.text("#tooltip")

    browser.find_element(By.LINK_TEXT, "The depth laws").click()
    assert 0 <= browser.execute_script("return document.querySelector('#part-2').getBoundingClientRect().top") < 100


def test_variants_share_a_page_and_an_edge_is_marked(browser, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        'schemes = "completep"\ndepths = "1,2"\nlrs = "1e-6,1e-2,1e30"\nseeds = 2\ndim = 16\nmax-update = 30\n'
        '[variants.timid]\nscheme = "custom"\nskip-scale = "S/2"\nlrs = "0,1e-4"\n'
    )
    deepnet(tmp_path, "sweep --config sweep.toml --save-dir grid")
    deepnet(tmp_path, "report grid --output variants.html")
    figures = show(browser, tmp_path / "variants.html")
    check_figures(browser, figures)
    inside, at_edge = figures["rates-completep-50"], figures["rates-timid-50"]
    assert all(words in inside.text for words in ("L = 1", "L = 2", "NaN"))
    assert "edge" in at_edge.text and "edge" not in inside.text
    assert len(inside.find_elements(By.TAG_NAME, "circle")) == 3  # a ring for each depth, and the legend's
    assert "timid: skip-scale S/2 2 1e-4, the highest tried" in browser.find_element(By.TAG_NAME, "table").text

    # The lines are set apart, and each band goes with its line.
    bands = inside.find_elements(By.TAG_NAME, "polygon")
    assert len(bands) == 2
    for band in bands:
        line = inside.find_element(By.CSS_SELECTOR, f"path[stroke-linejoin][stroke='{band.get_attribute('fill')}']")
        corners = re.findall(r"([\d.]+),", band.get_dom_attribute("points"))
        assert set(corners) == set(re.findall(r"[ML]([\d.]+) ", line.get_attribute("d")))


def test_two_sweeps_are_named_and_share_a_scale(browser, tmp_path):
    grid = "sweep --schemes custom --depths 1,2 --dim 16 --max-update 30"
    deepnet(tmp_path, f"{grid} --skip-scale S/2 --lrs 1e-2 --save-dir A")
    deepnet(tmp_path, f"{grid} --skip-scale sqrt(S) --lrs 1e-6 --task sort --save-dir B")
    deepnet(tmp_path, "report A B --output two.html")
    figures = show(browser, tmp_path / "two.html")
    first, second = figures["A-sweep-custom-50"], figures["B-sweep-custom-50"]
    assert "S/2" in first.text and "the reverse task" in setup_of(first)
    assert "sqrt(S)" in second.text and "the sort task" in setup_of(second)
    scales = [[tick.text for tick in one.find_elements(By.CSS_SELECTOR, "text.colour")] for one in (first, second)]
    assert scales[0] == scales[1] != []


def test_probes_draw_and_equal_lines_both_show(browser, tmp_path):
    deepnet(tmp_path, "train --scheme postnorm --max-update 2 --dim 16 --save-dir run")
    for name in ("one", "twin"):
        (tmp_path / f"{name}.json").write_text(deepnet(tmp_path, "probe run --json"))
    deepnet(tmp_path, "report one.json twin.json --output probes.html")
    for width in (380, 1300):
        figures = show(browser, tmp_path / "probes.html", width)
    check_figures(browser, figures)
    assert {"probe-token_similarity", "probe-attention_entropy", "probe-skipped"} < figures.keys()
    assert "encoder" not in figures["probe-lens_loss"].text

    # The two lines are the same, so their markers, which are drawn last, must be at different places.
    paths = figures["probe-grad_norm"].find_elements(By.CSS_SELECTOR, "path[stroke-width='1.8']")[-2:]
    places = [set(re.findall(r"M([\d.]+) ", path.get_attribute("d"))) for path in paths]
    assert all(places) and not places[0] & places[1]
    assert [path.get_attribute("stroke") for path in paths] == [
        "var(--red)",
        "var(--ink)",
    ]  # Post-Norm's own, and a free one


def test_a_long_killed_run_is_small_and_shows_its_values(browser, tmp_path):
    """A made-up log of 1000 layers and 10,000 updates, cut off within a row. Every gradient is 1/step²."""
    run = tmp_path / "long"
    run.mkdir()
    steps = [*range(1, 51), *range(100, 10_001, 50)]
    places = [(stack, layer) for stack in ("encoder", "decoder") for layer in range(500)]
    rows = (f"{t},{stack},{i},{t**-2},9,0.1,1,{2 + math.sin(i)},0.5\n" for t in steps for stack, i in places)
    (run / "layers.csv").write_text(HEADER + "".join(rows) + "10050,encoder,0,1,1,1,1,1,1\n10050,enc")
    metrics = (json.dumps({"step": t, "loss": 3 / t**0.2}) + "\n" for t in range(1, 10_001))
    (run / "metrics.jsonl").write_text("".join(metrics) + '{"step": 100')
    deepnet(tmp_path, "report long --output long.html")
    assert (tmp_path / "long.html").stat().st_size < 5e6

    figures = show(browser, tmp_path / "long.html")
    print("opened in", browser.execute_script("return performance.getEntriesByType('navigation')[0].duration"), "ms")
    assert "unfinished" in browser.find_element(By.CLASS_NAME, "card").text
    assert hover(browser, figures["layers-grad_norm"]).endswith(": 1")
    slider = browser.find_element(By.CSS_SELECTOR, "input[type=range]")
    slider.send_keys(Keys.RIGHT)
    assert hover(browser, figures["layers-grad_norm"]).endswith(": 0.25")
    slider.send_keys(Keys.END)
    browser.settle()
    assert "update 10000" in figures["layers-grad_norm"].text
    Select(browser.find_element(By.TAG_NAME, "select")).select_by_visible_text("size of branch / skip path")
    assert hover(browser, figures["heat-long"]).endswith(": 0.5")
