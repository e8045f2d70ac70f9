"""AdamW as one kernel over all of a model's parameters, in place."""

import torch

import lanewise as lw


def corrected(step, lr, beta1, beta2):
    """A step's learning rate and the factor of its second moment's root, both free of bias."""
    return lr / (1 - beta1**step), 1 / lw.sqrt(1 - beta2**step)


@lw.kernel
def advance(step, lr, beta1, beta2):
    return step + 1, *corrected(lw.cast(step + 1, "float64"), lr, beta1, beta2)


@lw.kernel
def adamw(p, grad, mean, square, rate, correction, lr, beta1, beta2, eps, weight_decay):
    mean = beta1 * mean + (1 - beta1) * grad
    square = beta2 * square + (1 - beta2) * grad * grad
    update = mean / (lw.sqrt(square) * correction + eps)
    # Arithmetic on Python numbers alone is done once a call, not once an element.
    return p * (1 - lr * weight_decay) - rate * update, mean, square


class AdamW(torch.optim.Optimizer):
    """Follows `torch.optim.AdamW` on real parameters of any dtype, sharded ones too."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-2):
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    def add_param_group(self, group):
        """Makes the state now, so that the first step is like the others and compiles with them."""
        super().add_param_group(group)
        self._start([p for p in group["params"] if p.requires_grad])

    @torch.no_grad()
    def step(self, closure=None):
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            lr, betas = group["lr"], group["betas"]
            for step, entries in self._entries_by_step(group).items():
                states, params, grads, means, squares = map(list, zip(*entries, strict=True))
                step, *rates = advance(step, lr, *betas)
                numbers = *rates, lr, *betas, group["eps"], group["weight_decay"]
                adamw.foreach(params, grads, means, squares, *numbers, out=(params, means, squares))
                for state in states:
                    state["step"] = step
        return loss

    def _start(self, params):
        """The count is a tensor, since torch.compile would compile a Python integer's value in."""
        if params:
            step = torch.zeros((), dtype=torch.int64, device=params[0].device)
            for p in params:
                self.state[p].update(
                    step=step, mean=torch.zeros_like(p), square=torch.zeros_like(p)
                )

    def _entries_by_step(self, group):
        """Parameters share one count until one of them misses a step."""
        entries, states = {}, [(p, self.state[p]) for p in group["params"] if p.grad is not None]
        self._start([p for p, state in states if not state])
        for p, state in states:
            entry = state, p, p.grad, state["mean"], state["square"]
            entries.setdefault(state["step"], []).append(entry)
        return entries


def main(device="cpu"):
    """Trains one model with each optimiser, and returns the greatest difference in a weight."""
    weights = []
    for kind in (AdamW, torch.optim.AdamW):
        torch.manual_seed(0)
        layers = torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)
        model, x = torch.nn.Sequential(*layers).to(device), torch.randn(64, 8).to(device)
        optimiser = kind(model.parameters(), lr=0.01, weight_decay=0.1)
        for _ in range(20):
            optimiser.zero_grad()
            lw.mse_loss(model(x), x[:, :1]).backward()
            optimiser.step()
        weights.append(torch.nn.utils.parameters_to_vector(model.parameters()))
    difference = (weights[0] - weights[1]).abs().max().item()
    print(f"greatest difference from torch.optim.AdamW after 20 steps: {difference:.1e}")
    return difference


if __name__ == "__main__":
    main()
