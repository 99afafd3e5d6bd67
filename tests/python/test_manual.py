import re

import pytest

from conftest import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial/python.md", "docs/how-to/own-scheme.md"])
def test_the_python_of_a_page_runs_in_order(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
