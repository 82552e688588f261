"""Question answering as it is done with transformers: its fast tokenizer, models and Trainer.

usage: squad_peer.py features MODEL FILE
       torchrun ... squad_peer.py train MODEL FILE fixed|dynamic|grouped OUT
       squad_peer.py predict MODEL FILE PREDICTIONS
"""

import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

LENGTH, STRIDE, BATCH = 384, 128, 24
Record = dict[str, Any]


def read_questions(file: Path) -> list[Record]:
    return [
        question | {"context": paragraph["context"]}
        for article in json.loads(file.read_text())["data"]
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    ]


def answer_positions(encoding: Any, question: Record) -> tuple[int, int]:
    """Those of [CLS], unless the window has the whole answer."""
    if not question["answers"]:
        return 0, 0
    answer = question["answers"][0]
    begin = answer["answer_start"] + len(answer["text"]) - len(answer["text"].lstrip())
    end = begin + len(answer["text"].strip())
    first, last = encoding.char_to_token(begin, 1), encoding.char_to_token(end - 1, 1)
    if first is None or last is None:
        return 0, 0
    # A Korean syllable can be several tokens.
    while encoding.token_to_chars(last + 1) == encoding.token_to_chars(last):
        last += 1
    return first, last


def windows(
    tokenizer: Any, questions: list[Record], length: int = LENGTH, stride: int = STRIDE
) -> Iterator[Record]:
    """A thousand questions at a time, as `datasets` maps them, and kept as compactly."""
    for start in range(0, len(questions), 1000):
        some = questions[start : start + 1000]
        encoded = tokenizer(
            [question["question"] for question in some],
            [question["context"] for question in some],
            truncation="only_second",
            max_length=length,
            stride=stride,
            return_overflowing_tokens=True,
            return_token_type_ids=False,
            return_attention_mask=False,
        )
        owners = encoded["overflow_to_sample_mapping"]
        for encoding, ids, owner in zip(
            encoded.encodings, encoded["input_ids"], owners, strict=True
        ):
            yield {
                "question": start + owner,
                "ids": np.array(ids, np.int32),
                "context_at": ids.index(tokenizer.sep_token_id) + 1,
                "answer": answer_positions(encoding, some[owner]),
                "encoding": encoding,
            }


def model_inputs(window: Record, has_types: bool) -> Record:
    inputs = {"input_ids": window["ids"].tolist()}
    if has_types:
        places = range(len(window["ids"]))
        inputs["token_type_ids"] = [int(place >= window["context_at"]) for place in places]
    return inputs


def labelled(window: Record, has_types: bool) -> Record:
    first, last = window["answer"]
    return model_inputs(window, has_types) | {"start_positions": first, "end_positions": last}


def best_span(window: Record, starts: Any, ends: Any) -> tuple[float, int, int]:
    """The score and the characters of the best of the 20 best starts and ends."""
    inside = range(window["context_at"], len(window["ids"]) - 1)
    firsts, lasts = (sorted(inside, key=lambda i: -logits[i])[:20] for logits in (starts, ends))
    offsets = window["encoding"].offsets
    spans = (
        (starts[first] + ends[last], offsets[first][0], offsets[last][1])
        for first in firsts
        for last in lasts
        if 0 <= last - first < 30
    )
    return max(spans, default=(-math.inf, 0, 0))


def answers(
    model: Any, tokenizer: Any, questions: list[Record], null_threshold: float, **cuts: int
) -> dict[str, str]:
    import torch

    best = [(-math.inf, 0, 0)] * len(questions)
    null = [math.inf] * len(questions)
    for window in windows(tokenizer, questions, **cuts):
        inputs = model_inputs(window, model.config.model_type == "bert")
        with torch.no_grad():
            output = model(**{name: torch.tensor([row]) for name, row in inputs.items()})
        starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        owner = window["question"]
        best[owner] = max(best[owner], best_span(window, starts, ends))
        null[owner] = min(null[owner], starts[0] + ends[0])
    return {
        question["id"]: "" if none - score > null_threshold else question["context"][begin:end]
        for question, (score, begin, end), none in zip(questions, best, null, strict=True)
    }


def memory(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))


def prepare_features(name: str, file: str) -> None:
    """Print the seconds, the growth of memory and its peak, and a checksum."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    before, start = memory("VmRSS"), time.perf_counter()
    kept = [(w["ids"], w["answer"]) for w in windows(tokenizer, read_questions(Path(file)))]
    seconds, peak = time.perf_counter() - start, memory("VmHWM")
    print(seconds, peak - before, peak, sum(int(ids.sum()) + sum(answer) for ids, answer in kept))


def train(name: str, file: str, padding: str, out: str) -> None:
    """One epoch of Inspan's recipe."""
    import torch
    import transformers

    class Announce(transformers.TrainerCallback):  # type: ignore[misc]
        def on_train_begin(self, _arguments: Any, state: Any, *_: Any, **__: Any) -> None:
            if state.is_world_process_zero:
                print("\ntraining on 2 ranks", flush=True)

        def on_step_end(self, _arguments: Any, state: Any, *_: Any, **__: Any) -> None:
            if state.is_world_process_zero:
                print(f"step={state.global_step}", flush=True)

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name)
    has_types = model.config.model_type == "bert"
    rows = [labelled(w, has_types) for w in windows(tokenizer, read_questions(Path(file)))]
    arguments = transformers.TrainingArguments(
        out,
        use_cpu=not torch.cuda.is_available(),
        ddp_backend="nccl" if torch.cuda.is_available() else "gloo",
        ddp_find_unused_parameters=False,
        num_train_epochs=1,
        per_device_train_batch_size=BATCH // 2,
        learning_rate=3e-5,
        warmup_steps=0.1,
        weight_decay=0.01,
        train_sampling_strategy="group_by_length" if padding == "grouped" else "random",
        save_strategy="no",
        disable_tqdm=True,
    )
    pad = {"padding": "max_length", "max_length": LENGTH} if padding == "fixed" else {}
    trainer = transformers.Trainer(
        model,
        arguments,
        data_collator=transformers.DataCollatorWithPadding(tokenizer, **pad),
        train_dataset=rows,
        processing_class=tokenizer,
        callbacks=[Announce()],
    )
    if arguments.world_size != 2:
        raise SystemExit(f"error: expected 2 ranks, and found {arguments.world_size}")
    trainer.train()
    trainer.save_model()


def predict(name: str, file: str, predictions: str) -> None:
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    model = AutoModelForQuestionAnswering.from_pretrained(name).eval()
    questions = read_questions(Path(file))
    found = answers(model, AutoTokenizer.from_pretrained(name), questions, math.inf)
    Path(predictions).write_text(json.dumps(found))


if __name__ == "__main__":
    modes: dict[str, Any] = {"features": prepare_features, "train": train, "predict": predict}
    modes[sys.argv[1]](*sys.argv[2:])
