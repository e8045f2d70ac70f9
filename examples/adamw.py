"""AdamW as one kernel over all of a model's parameters, in place."""

import torch

import lanewise as lw


@lw.kernel
def adamw(p, grad, mean, square, step, lr, beta1, beta2, eps, weight_decay):
    mean = beta1 * mean + (1 - beta1) * grad
    square = beta2 * square + (1 - beta2) * grad * grad
    # Arithmetic on Python numbers alone is done once a call, not once an element.
    rate = lr / (1 - beta1**step)
    correction = 1 / lw.sqrt(1 - beta2**step)
    update = mean / (lw.sqrt(square) * correction + eps)
    return p * (1 - lr * weight_decay) - rate * update, mean, square


class AdamW(torch.optim.Optimizer):
    """Follows `torch.optim.AdamW` on real parameters of any dtype, sharded ones too."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-2):
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    @torch.no_grad()
    def step(self, closure=None):
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for step, entries in self._entries_by_step(group).items():
                params, grads, means, squares = map(list, zip(*entries, strict=True))
                numbers = step, group["lr"], *group["betas"], group["eps"], group["weight_decay"]
                adamw.foreach(params, grads, means, squares, *numbers, out=(params, means, squares))
        return loss

    def _entries_by_step(self, group):
        """A parameter that has missed steps needs its own bias correction."""
        entries = {}
        for p in group["params"]:
            if (grad := p.grad) is not None:
                state = self.state[p]
                if not state:
                    state.update(step=0, mean=torch.zeros_like(p), square=torch.zeros_like(p))
                state["step"] = step = state["step"] + 1
                entries.setdefault(step, []).append((p, grad, state["mean"], state["square"]))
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
