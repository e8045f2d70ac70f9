"""Functions of a matrix and a weight for each column, written for any library `xp` alike."""

import numpy as np

import lanewise as lw

# There are ties, and they fall unevenly on the halves of a row and of a column.
X = np.array([[3, 1, 3, 0, 3, 2], [-1, 2, 0, 5, 4, 1], [3, 2, 1, 5, -2, 1], [3, -3, 2, 1, 1, 2.0]])
W = np.array([1, 2, 0.5, -1, 1.5, 0.25])


def softmax(xp, x, w):
    e = xp.exp(x * w - xp.amax(x * w, axis=-1, keepdims=True))
    return (e / xp.sum(e, axis=-1, keepdims=True),)


def of_many_shapes(xp, x, w):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred * w, xp.var(x, axis=-1, correction=1), xp.sum(w * w, axis=-1), x + 1


def extremes(xp, x, w):
    return xp.amax(x, axis=-1), xp.argmin(x * w, axis=-1), xp.prod(x + w, axis=-1, keepdims=True)


def down_columns(xp, x, w):
    return xp.mean(x * w, axis=0), xp.argmax(x, axis=0), xp.amax(x, axis=0, keepdims=True) * x


FUNCTIONS = (softmax, of_many_shapes, extremes, down_columns)
KERNELS = {f: lw.kernel(lambda x, w, *, f=f: f(lw, x, w), static="f") for f in FUNCTIONS}
