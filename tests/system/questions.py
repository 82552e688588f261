"""Questions and small models for the tests of `inspan train squad`."""

import json
import random
import string
import unicodedata
from pathlib import Path

ANIMALS = ["fox", "owl", "bear", "crab", "mole", "swan", "toad", "wolf"]
PLACES = ["hill", "lake", "barn", "cave", "pond", "wood", "Café", "서울"]
TUNED = "distilbert/distilbert-base-cased-distilled-squad"


def paragraphs(count, seed=0, unanswerable=True):
    """Of unequal lengths. An answer is the only place that its text names."""
    dice = random.Random(seed)
    found = []
    for number in range(count):
        animal, *others = dice.sample(ANIMALS, dice.randint(2, 8))
        place = dice.choice(PLACES)
        is_told = not unanswerable or number % 4 > 0
        sentences = [f"The {other} sleeps 😴." for other in others]
        sentences += [f"The {animal} is at {place}."] * is_told
        dice.shuffle(sentences)
        context = " ".join(sentences)
        answers = [{"text": place, "answer_start": context.find(place)}] * is_told
        question = {"id": str(number), "question": f"Where is the {animal}?", "answers": answers}
        found.append({"context": context, "qas": [question]})
    return found


def write_squad(file, some):
    file.write_text(json.dumps({"data": [{"title": "Animals", "paragraphs": some}]}))
    return file


def vocabulary():
    letters = string.ascii_lowercase + unicodedata.normalize("NFD", "서울")
    words = [*ANIMALS, *(place.lower() for place in PLACES[:-2]), "the", "is", "at", "where"]
    pieces = [*letters, *(f"##{letter}" for letter in letters), "sleep", *".,?"]
    return ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *dict.fromkeys(pieces)]


def write_model(folder, kind="bert", **settings):
    """With random weights, which are large enough for every layer to matter."""
    import transformers

    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    shape |= {"intermediate_size" if kind == "bert" else "hidden_dim": 48} | settings
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(vocabulary()), initializer_range=0.1, **shape
    )
    transformers.set_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary()) + "\n")
    return folder


def from_hub(name, *files):
    """The folder that has those files of a public model."""
    from huggingface_hub import hf_hub_download

    return Path([hf_hub_download(name, file) for file in files][-1]).parent


def read_json(box, name):
    return json.loads((box.folder / name).read_text())
