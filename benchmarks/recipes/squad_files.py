"""The inputs of the question answering benchmarks."""

import json
import random
import shutil
from pathlib import Path

from benchmarks.recipes.squad_peer import read_questions
from benchmarks.report import Settings

PEER = Path(__file__).with_name("squad_peer.py")


def every_nth_paragraph(source: Path, n: int, target: Path) -> Path:
    whole = json.loads(source.read_text())
    paragraphs = [paragraph for article in whole["data"] for paragraph in article["paragraphs"]]
    target.write_text(json.dumps(whole | {"data": [{"paragraphs": paragraphs[::n]}]}))
    return target


def some_questions(source: Path, count: int, target: Path) -> Path:
    """Drawn at random, so that their lengths are those of the whole file."""
    drawn = random.Random(0).sample(read_questions(source), count)
    paragraphs = [{"context": one.pop("context"), "qas": [one]} for one in drawn]
    target.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    return target


def starting_model(settings: Settings) -> Path:
    """DistilBERT with a new last layer, which all contenders then start from."""
    import transformers
    from huggingface_hub import hf_hub_download

    name, folder = "distilbert/distilbert-base-uncased", settings.scratch / "start"
    transformers.set_seed(0)
    transformers.AutoModelForQuestionAnswering.from_pretrained(name).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    shutil.copy(hf_hub_download(name, "vocab.txt"), folder)
    return folder


def their_training(model: Path, file: Path, padding: str, out: Path) -> str:
    return f"torchrun --standalone --nproc-per-node 2 {PEER} train {model} {file} {padding} {out}"


def our_training(model: Path, file: Path, out: Path) -> str:
    options = f"--model {model} --train-file {file} --epochs 1 --out {out}"
    return f"inspan train squad --cpu --nproc-per-node 2 {options}"
