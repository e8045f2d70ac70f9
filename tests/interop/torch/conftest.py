import pytest
import torch


@pytest.fixture
def device(torch_library):
    torch.manual_seed(0)
    return torch_library.device
