"""The training that the other examples share: a perceptron on scikit-learn's digits."""

from collections.abc import Iterator

import torch
from sklearn.datasets import load_digits
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def fit(lr: float, batch_size: int, epochs: int) -> Iterator[float]:
    """Yields the validation accuracy after each epoch."""
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, device=DEVICE).float(), torch.tensor(labels, device=DEVICE)
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr)
    for _ in range(epochs):
        for rows in torch.randperm(1400).chunk(1400 // batch_size):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(x[rows]), y[rows]))
            optimizer.step()
        yield (model(x[1400:]).argmax(1) == y[1400:]).float().mean().item()
