"""An Asian option by Monte Carlo, one path an element, with its Greeks from autograd.

No path is stored: the backward pass draws the same numbers again.
"""

import math

import torch

import lanewise as lw


@lw.kernel(static="geometric")
def payoff(spot, volatility, rate, strike, years, dates, seed, geometric=False):
    """The discounted payoff of a call on the average of the prices at evenly spaced dates."""
    rng, dt = lw.Random(seed), years / dates
    drift, spread = (rate - volatility**2 / 2) * dt, volatility * math.sqrt(dt)
    log_growth = total = 0.0
    for _ in range(dates):
        log_growth += rng.normal(drift, spread)
        total += log_growth if geometric else math.exp(log_growth)
    average = spot * (math.exp(total / dates) if geometric else total / dates)
    return math.exp(-rate * years) * max(average - strike, 0)


def geometric_price(spot, volatility, rate, strike, years, dates):
    """A geometric average is lognormal, so this price has a closed form."""
    mean = (rate - volatility**2 / 2) * years * (dates + 1) / (2 * dates)
    spread = volatility * math.sqrt(years * (dates + 1) * (2 * dates + 1) / 6) / dates
    d2 = (torch.log(spot / strike) + mean) / spread
    forward = spot * torch.exp(mean + spread**2 / 2)
    return torch.exp(-rate * years) * (forward * lw.ndtr(d2 + spread) - strike * lw.ndtr(d2))


def main(device="cpu", paths=2**18):
    """Returns the geometric option's price, delta, vega and rho: simulated, and exact."""
    market = [torch.tensor(x, device=device, requires_grad=True) for x in (100.0, 0.2, 0.03)]
    contract = 100.0, 1.0, 52
    # Expanding takes no memory, and gives the call an element for each path.
    arguments = market[0].expand(paths), *market[1:], *contract
    prices = {
        "arithmetic": payoff.mean(*arguments, seed=1),
        "geometric": payoff.mean(*arguments, seed=1, geometric=True),
        "geometric, exact": geometric_price(*market, *contract),
    }
    rows = []
    for name, price in prices.items():
        rows.append(
            [x.item() for x in (price, *torch.autograd.grad(price, market, retain_graph=True))]
        )
        print("{}: price {:.3f}, delta {:.3f}, vega {:.2f}, rho {:.2f}".format(name, *rows[-1]))
    return rows[1:]


if __name__ == "__main__":
    main()
