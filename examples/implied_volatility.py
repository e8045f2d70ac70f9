"""Implied volatility by Newton's method, with its gradient from the implicit function theorem."""

import math

import torch

import lanewise as lw


@lw.kernel
def call_price(volatility, spot, strike, years, rate):
    """The Black-Scholes price of a European call."""
    spread = volatility * math.sqrt(years)
    d1 = (math.log(spot / strike) + rate * years) / spread + spread / 2
    return spot * lw.ndtr(d1) - strike * math.exp(-rate * years) * lw.ndtr(d1 - spread)


vega = lw.grad(call_price, wrt="volatility")
sensitivities = lw.grad(call_price, wrt=("spot", "strike", "years", "rate"))


@lw.kernel
def implied_volatility(price, spot, strike, years, rate):
    """The volatility that gives this price, or NaN if none is found."""
    # From the price's point of inflection, Newton's steps approach the root from one side.
    moneyness = math.log(spot / strike) + rate * years
    volatility = max(math.sqrt(2 * abs(moneyness) / years), 1e-3)
    for _ in range(50):
        error = call_price(volatility, spot, strike, years, rate) - price
        step = error / vega(volatility, spot, strike, years, rate)
        volatility -= step
        if abs(step) < 1e-5 * volatility:
            return volatility
    return math.nan


@implied_volatility.partials
def _(volatility, price, spot, strike, years, rate):
    """Without this rule, the steps of the loop would be differentiated."""
    slope = vega(volatility, spot, strike, years, rate)
    return 1 / slope, *[
        -each / slope for each in sensitivities(volatility, spot, strike, years, rate)
    ]


def main(device="cpu"):
    """Recovers a smile from its prices. Returns the worst error in it, and in its gradient."""
    strikes = torch.linspace(80, 120, 9, dtype=torch.float64, device=device)
    smile = 0.2 + (strikes / 100 - 1) ** 2
    prices = call_price(smile, 100.0, strikes, 0.5, 0.03).requires_grad_()
    found = implied_volatility(prices, 100.0, strikes, 0.5, 0.03)
    found.sum().backward()
    error = (found - smile).abs().max().item()
    gradient_error = (prices.grad * vega(smile, 100.0, strikes, 0.5, 0.03) - 1).abs().max().item()
    print(f"worst error {error:.1e}; in the gradient {gradient_error:.1e}")
    return error, gradient_error


if __name__ == "__main__":
    main()
