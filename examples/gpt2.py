"""Trains a small GPT-2 with its activation and optimiser swapped for kernels.

Run it from the repository's root: `python -m examples.gpt2`.
"""

import copy
import math

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import lanewise as lw
from examples.adamw import AdamW


@lw.kernel
def gelu(x):
    return 0.5 * x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


class GELU(torch.nn.Module):
    def forward(self, x):
        return gelu(x)


def train(model, optimiser, tokens):
    torch.manual_seed(1)  # both models see the same dropout
    losses = []
    for _ in range(20):
        loss = model(tokens, labels=tokens).loss
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main(device="cpu"):
    """Returns the loss at each step of the stock model, and of the one with kernels."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "n_positions": 16, "n_embd": 32, "n_layer": 2, "n_head": 2}
    stock = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).to(device)
    fused = copy.deepcopy(stock)
    for block in fused.transformer.h:
        block.mlp.act = GELU()

    tokens = torch.randint(64, (4, 16)).to(device)
    expected = train(stock, torch.optim.AdamW(stock.parameters(), lr=0.01), tokens)
    losses = train(fused, AdamW(fused.parameters(), lr=0.01), tokens)
    for step in (0, 9, 19):
        print(f"step {step + 1:2}: stock {expected[step]:.5f}, kernels {losses[step]:.5f}")
    return expected, losses


if __name__ == "__main__":
    main()
