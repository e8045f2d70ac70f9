"""Trains a small Llama whose norms, activation, loss and optimiser are kernels.

Run it from the repository's root: `python -m examples.llama`.
"""

import copy

import torch
import torch.nn.functional as F
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import LlamaMLP, LlamaRMSNorm

import lanewise as lw
from examples.adamw import AdamW


@lw.kernel
def swiglu(gate, up):
    return F.silu(gate) * up


def use_kernels(model):
    for each in model.modules():
        if isinstance(each, LlamaRMSNorm):
            each.forward = lw.kernel(each.forward)  # the library's own code, and its weight
        elif isinstance(each, LlamaMLP):
            each.forward = lambda x, m=each: m.down_proj(swiglu(m.gate_proj(x), m.up_proj(x)))


def train(model, optimiser, loss_of):
    losses = []
    for _ in range(20):
        loss = loss_of(model)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main(device="cpu"):
    """Returns the loss at each step of the stock model, and of the one with kernels."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 48}
    stock = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=2, num_attention_heads=2))
    fused = copy.deepcopy(stock.to(device))
    use_kernels(fused)
    tokens = torch.randint(64, (4, 16)).to(device)

    def stock_loss(model):
        return model(tokens, labels=tokens).loss

    def fused_loss(model):
        return lw.cross_entropy(model(tokens).logits[:, :-1], tokens[:, 1:])

    expected = train(stock, torch.optim.AdamW(stock.parameters(), lr=0.01), stock_loss)
    losses = train(fused, AdamW(fused.parameters(), lr=0.01), fused_loss)
    for step in (0, 9, 19):
        print(f"step {step + 1:2}: stock {expected[step]:.5f}, kernels {losses[step]:.5f}")
    return expected, losses


if __name__ == "__main__":
    main()
