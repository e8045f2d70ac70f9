"""Fits a gamma and a Student-t model to censored data by maximum likelihood, with exact gradients.

A censored observation is known only to exceed a limit, so its likelihood is a tail probability.
The gradient then needs that probability's derivative by the shape or the degrees of freedom.
"""

import math

import numpy as np
from scipy import optimize, special, stats

import lanewise as lw


@lw.kernel
def gamma_loss(x, is_censored, shape, scale):
    """The negative log-likelihood of one observation."""
    z = x / scale
    if is_censored:
        return -math.log(special.gammaincc(shape, z))
    return math.lgamma(shape) + z - (shape - 1) * math.log(z) + math.log(scale)


@lw.kernel
def student_loss(x, is_censored, df, location, scale):
    t = (x - location) / scale
    if is_censored:
        return -math.log(special.stdtr(df, -t))
    spread = special.betaln(df / 2, 0.5) + math.log(scale * math.sqrt(df))
    return spread + (df + 1) / 2 * math.log1p(t * t / df)


def fit(loss, x, is_censored, **start):
    """The parameters that minimise the mean loss. All but a location are positive."""
    gradient = lw.grad(loss, wrt=tuple(start))

    def objective(parameters):
        arguments = x, is_censored, *parameters
        return loss.mean(*arguments), np.array(gradient.mean(*arguments))

    bounds = [(None if name == "location" else 1e-3, None) for name in start]
    return optimize.minimize(objective, list(start.values()), jac=True, bounds=bounds, tol=1e-14).x


def _closely(function, start, args=(), disp=0):
    """SciPy's usual optimiser, which uses no gradient, with tighter tolerances."""
    return optimize.fmin(function, start, args, xtol=1e-7, ftol=1e-10, maxfun=5000, disp=disp)


def main(count=1000):
    """Returns each model's largest relative difference from SciPy's own fit."""
    rng = np.random.default_rng(0)
    lifetimes, follow_ups = rng.gamma(2.5, 3.0, count), rng.uniform(2, 20, count)
    data = np.minimum(lifetimes, follow_ups), lifetimes > follow_ups
    ours = fit(gamma_loss, *data, shape=1.0, scale=1.0)
    shape, _, scale = stats.gamma.fit(
        stats.CensoredData.right_censored(*data), floc=0, optimizer=_closely
    )
    fits = {"gamma": (ours, np.array([shape, scale]))}

    readings = 10 + 2 * rng.standard_t(4, count)
    data = np.minimum(readings, 12), readings > 12
    ours = fit(student_loss, *data, df=10.0, location=8.0, scale=1.0)
    censored = stats.CensoredData.right_censored(*data)
    theirs = stats.t.fit(censored, 10.0, loc=8.0, scale=1.0, optimizer=_closely)
    fits["Student-t"] = ours, np.array(theirs)

    for name, (ours, theirs) in fits.items():
        print(f"{name}: lanewise {ours.round(5)}, SciPy {theirs.round(5)}")
    return [np.max(abs(ours / theirs - 1)) for ours, theirs in fits.values()]


if __name__ == "__main__":
    main()
