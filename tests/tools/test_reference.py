"""The type stub and the page of built-ins say what the records do."""

import pytest

from tools.reference import FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_generated_file_is_current(path):
    assert path.read_text() == FILES[path](), "run `python -m tools.reference`"
