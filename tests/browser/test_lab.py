"""Goes through the lab's screens as a student would."""

import re
from urllib.parse import urlencode

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

from pages import LAB, ROOT

LESSON = (ROOT / "docs/gradient-flow.md").read_text("utf-8")
SCREENS = ["race", "layer", "tower", "collapse", "law", "design", "rescue", "cups"]


def link(screen, **state):
    return f"{LAB}#{urlencode({'screen': screen} | {f'{screen}.{key}': value for key, value in state.items()})}"


def status(browser):
    return browser.one("main").get_attribute("data-status")


def finish(browser, wanted="done"):
    browser.wait_until(lambda: status(browser) != "running")
    assert status(browser) == wanted, browser.text(".status")
    browser.settle()


def begin(browser, screen, **state):
    """Opens a screen, and makes the guess that it waits for."""
    browser.open(link(screen, **state))
    assert status(browser) == "waiting"
    assert not browser.one(".answer").is_displayed()
    browser.one(".choices button").send_keys(Keys.ENTER)


def choose(browser, value):
    browser.one(f".pills input[value='{value}']").click()


def slide(browser, number, keys):
    browser.find_elements(By.CSS_SELECTOR, "input[type=range]")[number].send_keys(keys)


def drag(browser, selector, right, down):
    browser.settle()
    webdriver.ActionChains(browser, duration=0).drag_and_drop_by_offset(browser.one(selector), right, down).perform()


def is_in_lesson(browser):
    """Whether the screen's commands are the page's."""
    lesson = re.sub(r" \\\n +", " ", LESSON).splitlines()
    return all(command in lesson for command in browser.text(".command pre").splitlines())


def check_at_both_widths(browser, name):
    for width in (380, 1300):
        browser.resize(width, 900)
        browser.check(f"{name}-{width}")


def tiles(browser, lane):
    return browser.text(f".lane:nth-child({lane}) .tiles")


def test_the_race(either):
    begin(either, "race")
    assert is_in_lesson(either)
    either.one(".play").click()
    either.wait_until(lambda: "update" in either.text(".lanes"))  # it streams
    finish(either)
    either.wait_until(lambda: tiles(either, 3) == "951413")
    assert "stalled" in either.text(".lane") and tiles(either, 1) != "951413"
    check_at_both_widths(either, "race")

    either.one("input.row").send_keys(Keys.BACKSPACE * 6 + "27 18")
    assert "rows of 6 digits" in either.text(".task")
    either.one("input.row").send_keys("28")
    either.wait_until(lambda: tiles(either, 3) == "828172")

    # Work that would take minutes gives way to the next setting.
    slide(either, 0, Keys.END)
    assert status(either) == "running"
    slide(either, 0, Keys.HOME)
    finish(either)
    assert either.text(".lane").count("trained") == 1
    handed_in = either.download(either.one("[title^=Save]"), "deepnet-lab.txt")
    assert "My guess: A, Post-Norm" in handed_in and "At 12+12 layers: postnorm stalled" in handed_in
    assert "At 500+500" not in handed_in and "file:" not in handed_in


def test_one_layer(either):
    begin(either, "layer")
    finish(either)
    assert is_in_lesson(either)
    for _ in range(5):
        either.one(".play").click()
    either.settle()
    assert either.text(".trio").endswith("pass on0.8")
    choose(either, "elsewhere")
    finish(either)
    assert either.text(".trio").endswith("pass on2.04e-10")
    check_at_both_widths(either, "layer")
    either.one(".handle").send_keys(Keys.UP)
    assert "--branch 0,0.8 " in either.text(".command pre")
    drag(either, ".handle", 40, 0)
    assert "--branch 0.3,0.8 " in either.text(".command pre")


def test_the_tower(either):
    begin(either, "tower")
    assert is_in_lesson(either)
    drag(either, ".handle", -80, 0)
    either.wait_until(lambda: "tower.sketch=%5B-7" in either.current_url)
    either.one(".play").click()
    finish(either)
    assert "2.5 at the top to 1.16e-8 at the bottom" in either.text(".reading")
    check_at_both_widths(either, "tower")
    choose(either, "cut")
    finish(either)
    assert re.search(r"Inside decoder layer 49.*Q\d(\.\d)?e-[789]K.*V0.75", either.text(".duo"))
    tower = either.one(".duo .picture")
    webdriver.ActionChains(either).move_to_element_with_offset(tower, -170, -4).click().perform()  # while it is moving
    either.settle()
    assert re.search("Inside decoder layer 2[45]", either.text(".duo"))


def test_collapse(either):
    begin(either, "collapse")
    finish(either)
    assert is_in_lesson(either)

    def spread():
        either.settle()
        places = [float(x.get_attribute("cx")) for x in either.find_elements(By.CSS_SELECTOR, "circle[r='10']")]
        return max(places) - min(places)

    assert spread() > 100
    check_at_both_widths(either, "collapse")
    slide(either, 1, Keys.END)
    assert spread() < 2 and "After layer 19 the similarity is 1.0000" in either.text("figure")
    choose(either, "deepnorm")
    slide(either, 0, Keys.HOME)
    finish(either)
    assert spread() > 100 and "After layer 9 " in either.text("figure")


def test_find_the_law(either):
    begin(either, "law")
    for value in (6, 12, 25, 50, 100, 4):
        choose(either, value)
    finish(either)
    assert is_in_lesson(either) and "−0.44" not in either.text("figure")
    either.one(".handle").send_keys(Keys.DOWN)
    drag(either, ".handle", 0, 90)
    either.one(".play").click()
    either.settle()
    assert re.search(r"shrinks like 1/√L.*your line, slope −0\.[45].*slope −0.44", either.text("figure"))
    check_at_both_widths(either, "law")
    choose(either, "grad_first")
    choose(either, "postnorm")
    finish(either)
    assert "vanishes exponentially" in either.text("figure")


def test_design_deepnorm(either):
    begin(either, "design")
    for number in (0, 1):
        slide(either, number, Keys.RIGHT * 2)
    finish(either)
    assert is_in_lesson(either)
    assert re.search(r"hardly depends on depth.*bound for SGD, slope \+0.00", either.text("figure"))
    choose(either, "adam")
    finish(either)
    assert is_in_lesson(either) and "Under Adam, the update grows like √L" in either.text("figure")
    check_at_both_widths(either, "design")


def test_rescue_a_run(either):
    begin(either, "rescue")
    finish(either)
    assert is_in_lesson(either) and "stalled" in either.text(".tries") and "collapsed" in either.text(".card")
    Select(either.one("select")).select_by_visible_text("custom")
    either.one(".field input[type=text]").send_keys("+")
    either.one(".play").click()
    finish(either, "failed")
    assert "2,400 updates left" in either.text(".tries")
    either.one(".field input[type=text]").send_keys("L")
    either.one(".play").click()
    finish(either)
    assert "α = 1+L, β = 1, 2e-3✓ rescued" in either.text(".tries") and "1,800 updates left" in either.text(".tries")
    check_at_both_widths(either, "rescue")


def test_the_cups(either):
    begin(either, "cups")
    assert is_in_lesson(either)
    either.one(".play").click()
    finish(either)
    assert re.search("With 24 layers it follows 2[0-4] of 60 swaps", either.text(".reading"))
    check_at_both_widths(either, "cups")
    right = len(either.find_elements(By.CSS_SELECTOR, "circle.right"))
    slide(either, 0, Keys.HOME + Keys.RIGHT * 2)
    either.settle()
    assert status(either) == "done" and re.search("With 3 layers it follows [0-3] of", either.text(".reading"))
    assert len(either.find_elements(By.CSS_SELECTOR, "circle.right")) < right


@pytest.mark.parametrize(
    ("command", "shown"), [("probe", "gradients lie between"), ("train", "of rows right"), ("verify", "last layer")]
)
def test_free_play(either, command, shown):
    either.open(link("free", command=command, scheme="mhc", layers=2, flags='{"max-update":"10","seeds":"1"}'))
    either.find_element(By.XPATH, "//summary[.='Model']").click()
    either.one("[name=dim]").send_keys("16")
    either.one(".play").click()
    finish(either)
    assert shown in either.text(".stage") and "--dim 16" in either.text(".command pre")
    check_at_both_widths(either, f"free-{command}")


def test_the_address_holds_all_state_and_a_shared_link_has_no_guess(chromium):
    begin(chromium, "design")
    slide(chromium, 0, Keys.RIGHT)
    chromium.find_element(By.PARTIAL_LINK_TEXT, "The tower").click()
    choose(chromium, "deepnorm")
    chromium.one("[aria-label='Dark or light']").click()
    chromium.open(chromium.current_url)
    assert "deepnorm" in chromium.text(".command pre")
    assert chromium.one("header + main .work").value_of_css_property("background-color") == "rgba(23, 26, 36, 1)"
    chromium.find_element(By.PARTIAL_LINK_TEXT, "Design").click()
    assert chromium.one(".choices button").get_attribute("aria-pressed") == "true"
    chromium.find_element(By.XPATH, "//button[.='Share']").click()
    assert chromium.one("dialog input").get_property("value") == link("design", p=0.125)
    chromium.back()
    chromium.wait_until(lambda: chromium.text("h1") == "The tower")


def test_text_from_a_link_stays_text(chromium):
    markup = "<img src=x onerror=document.title='run'>"
    chromium.open(link("free", scheme="custom", flags=f'{{"skip-scale":"{markup}"}}', layers=markup, **{markup: 1}))
    assert "free.layers" in chromium.text(".notice") and markup in chromium.text(".notice")
    chromium.one(".play").click()
    finish(chromium, "failed")
    assert "skip-scale" in chromium.text(".status")
    assert chromium.find_elements(By.TAG_NAME, "img") == []
    assert r"--skip-scale '<img src=x onerror=document.title='\''run'\''>'" in chromium.text(".command pre")


@pytest.mark.parametrize("screen", SCREENS)
def test_each_screen_asks_the_pages_question(chromium, screen):
    chromium.open(link(screen), 380)
    part = LESSON[LESSON.index(f"#screen={screen}") :].split("\n## ")[0]
    choices = [choice.text.replace("\n", ". ") for choice in chromium.find_elements(By.CSS_SELECTOR, ".choices button")]
    assert choices == re.findall(r"^- (\w\. .+)", part, re.MULTILINE)
    chromium.check(f"{screen}-unguessed")


def test_the_lesson_fits_its_time():
    minutes = re.findall(r"^\*(\d+) minutes", LESSON, re.MULTILINE)
    assert len(minutes) == len(SCREENS) and sum(map(int, minutes)) <= 90
