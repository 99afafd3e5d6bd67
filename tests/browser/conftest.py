import os
import shutil

import pytest
from selenium import webdriver

from pages import Chromium, Firefox


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("chromium")
    options = webdriver.ChromeOptions()
    options.enable_bidi = True
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-background-networking"):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    with Chromium(options=options, service=webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.downloads = downloads
        browser.listen()
        yield browser


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("firefox")
    options = webdriver.FirefoxOptions()
    options.enable_bidi = True
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    with Firefox(options=options, service=webdriver.FirefoxService(os.environ["GECKODRIVER"])) as browser:
        browser.downloads = downloads
        browser.listen()
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def either(request):
    return request.getfixturevalue(request.param)
