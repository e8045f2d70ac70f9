"""SwiGLU and Snake as modules. Only the forward formula is written; the backward pass follows."""

import torch
from torch import nn

import lanewise as lw


@lw.kernel
def swiglu(gate, value):
    return lw.silu(gate) * value


@lw.kernel
def snake(x, alpha):
    return x + lw.sin(alpha * x) ** 2 / alpha


class SwiGLU(nn.Module):
    """Gates one half of the last axis by the other. The halves are read where they lie."""

    def forward(self, x):
        return swiglu(*x.chunk(2, dim=-1))


class Snake(nn.Module):
    """A periodic activation with a learned frequency for each channel of (batch, channel, time)."""

    def __init__(self, channels):
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(channels, 1))

    def forward(self, x):
        return snake(x, self.alpha)


def main(device="cpu"):
    """Fits a wave, and returns the first and last loss."""
    torch.manual_seed(0)
    layers = nn.Conv1d(1, 16, 1), Snake(16), nn.Flatten(), nn.Linear(16, 32), SwiGLU()
    model = nn.Sequential(*layers, nn.Linear(16, 1)).to(device)
    x = torch.linspace(-3, 3, 128, device=device)[:, None]
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    losses = []
    for _ in range(150):
        loss = lw.huber_loss(model(x[..., None]), torch.sin(2 * x))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    print(f"loss {losses[0]:.4f} -> {losses[-1]:.4f}")
    return losses[0], losses[-1]


if __name__ == "__main__":
    main()
