"""`print`, warnings and logs refuse only the calls in which an element reaches them."""

import logging
import warnings

import numpy as np
import pytest

import lanewise as lw

LOG = logging.getLogger(__name__)


def printing(x):
    if x < 0:
        print("negative")
    return 2 * x


def warning(x):
    if np.any(x < 0):
        warnings.warn(f"{x} is negative", stacklevel=1)
    return 2 * x


def logged(x):
    LOG.debug("doubling %s", x)
    if x < 0:
        LOG.warning("%s is negative", x)
    return 2 * x


@pytest.mark.parametrize(
    ("function", "words"), [(printing, "`print`"), (warning, "cannot warn"), (logged, "a log")]
)
def test_reports(function, words):
    kernel = lw.kernel(function)
    assert kernel(np.array([1.0, 2])).tolist() == [2, 4]
    with pytest.raises(lw.KernelError, match=words):
        kernel(np.array([1.0, -2]))
    with pytest.raises(lw.KernelError, match=words):
        lw.kernel(function, errors="nan")(np.array([1.0, 2]))


def test_the_advice_works(caplog):
    def quiet(x):
        with warnings.catch_warnings(action="ignore"):
            return warning(x)

    x, kernel = np.array([1.0, -2]), lw.kernel(logged)
    assert lw.kernel(quiet)(x).tolist() == [2, -4]
    with caplog.at_level(logging.ERROR, LOG.name):
        assert kernel(x).tolist() == [2, -4]
    with pytest.raises(lw.KernelError, match="a log"):
        kernel(x)
