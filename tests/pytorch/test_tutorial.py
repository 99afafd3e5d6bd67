import re
from pathlib import Path


def test_the_tutorial_runs_in_order():
    page = Path(__file__).resolve().parents[2] / "docs/your-model.md"
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)), names)
    assert "deepnet.torch.Scheme" in repr(names["diagnosis"])
    assert Path("report.html").exists()
