"""`inspan train squad` in Python: BERT, on windows that are grouped by length.

usage: twin_squad.py MODEL FILE AMP EPOCHS BATCH_SIZE

It needs no transformers, and has less to do than that: its model is bare, its batches are ready
before it starts, and it stays off cuDNN's attention too. Each word of FILE has to be one token.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.recipes.twin_loop import RANK, RANKS, Batch, Recipe, fit, own_device

Window = tuple[list[int], int, int]  # the tokens, where the context starts, and the answer


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, inner_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, inner_width), nn.Linear(inner_width, width)
        self.attention_norm, self.norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            linear(x).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask, 0.1)
        x = self.attention_norm(x + self.dropout(self.mix(attended.transpose(1, 2).flatten(2))))
        result: Tensor = self.norm(x + self.dropout(self.down(nn.functional.gelu(self.up(x)))))
        return result


class Bert(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.words = nn.Embedding(config["vocab_size"], width, padding_idx=0)
        self.positions = nn.Parameter(torch.zeros(config["max_position_embeddings"], width))
        self.types = nn.Embedding(2, width)
        self.start = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1))
        self.layers = nn.ModuleList(
            Layer(width, config["num_attention_heads"], config["intermediate_size"])
            for _ in range(config["num_hidden_layers"])
        )
        self.head = nn.Linear(width, 2)

    def forward(self, ids: Tensor, types: Tensor) -> Tensor:
        x = self.start(self.words(ids) + self.types(types) + self.positions[: ids.size(1)])
        mask = ids.ne(0)[:, None, None]
        for layer in self.layers:
            x = layer(x, mask)
        logits: Tensor = self.head(x)
        return logits.permute(2, 0, 1)


def read_windows(model: Path, file: Path) -> list[Window]:
    ids = {word: n for n, word in enumerate((model / "vocab.txt").read_text().split())}
    windows = []
    for record in map(json.loads, file.read_text().splitlines()):
        question = ["[CLS]", *record["question"].split(), "[SEP]"]
        words = [*question, *record["context"].split(), "[SEP]"]
        answer = words.index(record["answers"]["text"][0])
        windows.append(([ids[word] for word in words], len(question), answer))
    return windows


def batches_of(windows: list[Window], size: int, epoch: int) -> list[Batch]:
    """As the recipe's sampler makes them: 50 at a time are sorted, and then all are shuffled."""
    dice = random.Random(epoch)
    shuffled = dice.sample(windows, len(windows))
    batches = []
    for start in range(0, len(shuffled), 50 * size):
        some = sorted(shuffled[start : start + 50 * size], key=lambda window: -len(window[0]))
        for first in range(0, len(some), size):
            length, own = len(some[first][0]), some[first : first + size][RANK::RANKS]
            ids = [tokens + [0] * (length - len(tokens)) for tokens, _, _ in own]
            types = [[0] * at + [1] * (length - at) for _, at, _ in own]
            places = [answer for _, _, answer in own] * 2
            batches.append([torch.tensor(rows) for rows in (ids, types, places)])
    dice.shuffle(batches)
    return batches


def loss_of(model: nn.Module, batch: Batch) -> Tensor:
    return nn.functional.cross_entropy(model(batch[0], batch[1]).flatten(0, 1), batch[2])


def main() -> None:
    model, file, amp = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    epochs, batch_size = map(int, sys.argv[4:])
    torch.backends.cuda.enable_cudnn_sdp(False)
    windows = read_windows(model, file)
    batches = [b for epoch in range(epochs) for b in batches_of(windows, batch_size, epoch)]
    if own_device().type == "cuda":
        batches = [[tensor.pin_memory() for tensor in batch] for batch in batches]
    recipe = Recipe(amp, epochs, len(batches) // epochs, 3e-5, 0.01, max_grad_norm=1)
    fit(Bert(json.loads((model / "config.json").read_text())), iter(batches), loss_of, recipe)


if __name__ == "__main__":
    main()
