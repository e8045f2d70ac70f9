import pytest

from lanewise.runtime.threads import get_num_threads, set_num_threads


@pytest.fixture(autouse=True)
def three_threads():
    """Uses the pool whatever the machine has, and undoes a test's own setting."""
    before = get_num_threads()
    set_num_threads(3)
    yield
    set_num_threads(before)
