"""What cannot be compiled gets a KernelError that shows the user's own line."""

import numpy as np
import pytest

import lanewise as lw

CAPTURED = np.ones(3)
BAD = []


def refused(words):
    def note(function):
        BAD.append(pytest.param(function, words, id=function.__name__))
        return function

    return note


@refused("`np.cumsum` cannot be used")
def unknown_call(x):
    return np.cumsum(x)  # here


@refused("cannot be used")
def library_function(x):
    return np.sort(x)  # here


@refused("`print` cannot be used")
def printing(x):
    print(x)  # here
    return x


@refused("can only index it")
def captured_array(x):
    return CAPTURED[int(x)] * CAPTURED  # here


@refused("not part of the kernel language")
def unsupported_statement(x):
    del x.real  # here


@refused("recursion must end on constants")
def recursion(x, path=()):
    return x if x < 1 else recursion(x - 1, (*path, 0))  # here


@refused("cannot change a list from outside")
def mutation(x):
    BAD.append(x)  # here
    return x


@refused("cannot gain or lose entries")
def growing_for_some_elements(x):
    found = []
    if x > 0:
        found.append(x)  # here
    return len(found)


@refused("range takes integers")
def floating_range(x):
    for _ in range(x):  # here
        x += 1
    return x


@refused("cannot be indexed")
def indexing(x):
    return x[0]  # here


@refused("has no `cumsum`")
def array_method(x):
    return x.cumsum()  # here


@refused("must return a number")
def returning_text(x):  # here
    return "x"


@refused("too long to unroll")
def huge_comprehension(x):
    return sum(x for _ in range(10**12))  # here


@refused(r"`round` takes \(a, decimals=0\)")
def an_option_that_is_not_served(x):
    return np.round(x, 2, None, 1)  # here


@refused("cannot keep a generator")
def stored_generator(x):
    terms = (x * i for i in range(3))  # here
    return sum(terms) + sum(terms)


@refused("only to its own variables")
def setting_a_global(x):
    global CAPTURED
    CAPTURED = x  # here
    return x


@pytest.mark.parametrize(("function", "words"), BAD)
def test_the_error_names_the_cause_and_the_line(function, words):
    with pytest.raises(lw.KernelError, match=words) as caught:
        lw.kernel(function)(np.ones(3))
    assert f'File "{__file__}"' in str(caught.value)
    assert "# here" in str(caught.value)


def test_an_error_in_a_helper_shows_its_caller_too():
    with pytest.raises(lw.KernelError, match=r"(?s)np\.cumsum\(x\).*1 \+ unknown_call"):
        lw.kernel(lambda x: 1 + unknown_call(x))(np.ones(3))


def test_bad_options_are_refused_at_once():
    with pytest.raises(ValueError, match="static names 'n'"):
        lw.kernel(lambda x: x, static="n")
    with pytest.raises(ValueError, match="compute"):
        lw.kernel(lambda x: x, compute="int8")
    with pytest.raises(lw.KernelError, match="reserved"):
        lw.kernel(lambda out: out)
