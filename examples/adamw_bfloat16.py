"""AdamW in pure bfloat16: stochastic rounding keeps updates that are too small for it."""

import torch

import lanewise as lw
from examples.adamw import adamw, corrected


@lw.kernel
def adamw_rounded(p, grad, mean, square, seed, step, lr, beta1, beta2, eps, weight_decay):
    rates = corrected(step, lr, beta1, beta2)
    p, mean, square = adamw(p, grad, mean, square, *rates, lr, beta1, beta2, eps, weight_decay)
    rng = lw.Random(seed)
    # The mean moves by a tenth of its gap each step, which rounding to nearest does not lose.
    return lw.cast(p, p.dtype, rng=rng), mean, lw.cast(square, square.dtype, rng=rng)


class AdamW:
    """Every replica of a model must have the same `seed`, so that all round alike."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-2, seed=0):
        self.params, self.numbers = list(params), (lr, *betas, eps, weight_decay)
        self.means, self.squares = ([torch.zeros_like(p) for p in self.params] for _ in range(2))
        self.steps, self.seed = 0, seed

    @torch.no_grad()
    def step(self):
        self.steps += 1
        seeds = list(range(self.seed, self.seed + len(self.params)))
        self.seed += len(seeds)
        state = params, means, squares = self.params, self.means, self.squares
        grads = [p.grad for p in params]
        numbers = self.steps, *self.numbers
        adamw_rounded.foreach(params, grads, means, squares, seeds, *numbers, out=state)


def main(device="cpu"):
    """Moves weights near 1 in steps of an eighth of bfloat16's gap. Returns each run's loss."""
    runs = {
        "float32": (torch.optim.AdamW, torch.float32),
        "bfloat16, rounded stochastically": (AdamW, torch.bfloat16),
        "bfloat16, rounded to nearest": (torch.optim.AdamW, torch.bfloat16),
    }
    target, losses = torch.linspace(1.5, 1.6, 4096, device=device), []
    for name, (kind, dtype) in runs.items():
        weights = torch.ones_like(target, dtype=dtype).requires_grad_()
        optimiser = kind([weights], lr=1e-3, weight_decay=0.0)
        for _ in range(400):
            weights.grad = None
            loss = lw.l1_loss(weights, target)
            loss.backward()
            optimiser.step()
        losses.append(loss.item())
        print(f"{name}: loss {loss.item():.4f}")
    return losses


if __name__ == "__main__":
    main()
