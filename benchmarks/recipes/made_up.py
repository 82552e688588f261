"""Photos, questions and BERT models that are made on the spot, with only PyTorch and Pillow."""

import ctypes
import json
import math
import random
from pathlib import Path

import torch
from PIL import Image

COLOURS = ("blue", "green", "red", "yellow")
PLACES = [f"place{n}" for n in range(8)]
FILLERS = [f"word{n}" for n in range(40)]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "where", *PLACES, *FILLERS]


def write_photos(root: Path, count: int, size: tuple[int, int] = (500, 375)) -> Path:
    """`count` JPEG files to train on and 32 to validate on. A class is a tint."""
    for colour in COLOURS:
        originals = []
        for number in range(8):
            grain = Image.effect_noise((size[0] // 3, size[1] // 3), 40 + number).resize(size)
            file = root / "val" / colour / f"{number}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            tint = Image.new("RGB", size, colour)
            Image.blend(grain.convert("RGB"), tint, 0.5).save(file, quality=90)
            originals.append(file)
        (root / "train" / colour).mkdir(parents=True)
        for number in range(count // len(COLOURS)):
            (root / "train" / colour / f"{number}.jpg").hardlink_to(originals[number % 8])
    return root


def write_questions(file: Path, count: int, shortest: int, longest: int) -> Path:
    """The answer is the only place in a text. As in SQuAD, most texts are nearer the shortest."""
    dice = random.Random(0)
    records = []
    for number in range(count):
        words = dice.choices(FILLERS, k=round(dice.triangular(shortest, longest, shortest)))
        words.insert(dice.randrange(len(words)), place := dice.choice(PLACES))
        context = " ".join(words)
        answers = {"text": [place], "answer_start": [context.index(place)]}
        records.append({"id": number, "question": "where", "context": context, "answers": answers})
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def _shapes(layers: int, width: int, words: int) -> dict[str, tuple[int, ...]]:
    tables = {"word": words, "position": 512, "token_type": 2}
    shapes: dict[str, tuple[int, ...]] = {
        f"embeddings.{kind}_embeddings.weight": (rows, width) for kind, rows in tables.items()
    }
    weights: dict[str, tuple[int, ...]] = {"embeddings.LayerNorm": (width,)}
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            weights[f"{layer}.attention.{part}"] = (width, width)
        weights[f"{layer}.intermediate.dense"] = (4 * width, width)
        weights[f"{layer}.output.dense"] = (width, 4 * width)
        for part in ("attention.output", "output"):
            weights[f"{layer}.{part}.LayerNorm"] = (width,)
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes


def write_bert(folder: Path, layers: int, width: int, words: int = len(VOCABULARY)) -> Path:
    """With random weights, in the files and names of transformers."""
    folder.mkdir()
    config = {"model_type": "bert", "num_hidden_layers": layers, "hidden_size": width}
    config |= {"num_attention_heads": max(width // 64, 2), "intermediate_size": 4 * width}
    config |= {"vocab_size": words, "max_position_embeddings": 512, "type_vocab_size": 2}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    unused = [f"unused{n}" for n in range(words - len(VOCABULARY))]
    (folder / "vocab.txt").write_text("\n".join([*VOCABULARY, *unused]) + "\n")

    shapes, header, end = _shapes(layers, width, words), {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    generator = torch.Generator().manual_seed(0)
    # The safetensors package would need NumPy.
    with (folder / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.write(len(text).to_bytes(8, "little") + text)
        for name, shape in shapes.items():
            tensor = 0.02 * torch.randn(shape, generator=generator) + ("LayerNorm.weight" in name)
            file.write(ctypes.string_at(tensor.data_ptr(), tensor.nbytes))
    return folder
