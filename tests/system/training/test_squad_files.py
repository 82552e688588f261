"""The files that users bring to `inspan train squad`: questions, predictions and models."""

import json
import os
import shutil
import struct

import pytest

from questions import paragraphs, read_json, write_model, write_squad

pytestmark = pytest.mark.peer

CONTEXT = "😀 한국의 수도는 서울이다.\r\nThe capital is Seoul."


def record(**changes):
    answers = {"text": ["서울"], "answer_start": [CONTEXT.index("서울")]}
    whole = {"id": 7, "question": "수도는? 🤔", "context": CONTEXT, "answers": answers} | changes
    return {key: value for key, value in whole.items() if value is not None}


def lines(*records):
    return "".join(json.dumps(one, ensure_ascii=False) + "\r\n" for one in records)


def score(box, questions, predictions, status=0):
    for name, content in {"dev.json": questions, "found.json": predictions}.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (box.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return box.run("train squad --predict-file dev.json --score found.json", status=status)


BOTH = [record(data="a column"), record(id="b", answers={"text": [], "answer_start": []})]
OFFICIAL = [
    {"id": 7.0, "question": "?", "answers": [{"text": "서울", "answer_start": "10"}]},
    {"id": "b", "question": "?", "is_impossible": True, "plausible_answers": []},
]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + lines(*BOTH) + "\r\n",
        json.dumps(BOTH, indent=2).replace("\n", "\r\n"),
        {"version": "1", "data": BOTH},
        {"data": [{"paragraphs": [{"qas": OFFICIAL, "context": CONTEXT}]}, {"paragraphs": []}]},
    ],
    ids=["json-lines", "list", "flat-data", "official"],
)
def test_each_form_of_a_file_reads_alike_and_scoring_needs_no_device(box, gpus, content):
    box.hold("-g 4")
    job = score(box, content, {"7": "서울", "b": "Seoul"})
    assert job.err == ""
    scores = json.loads(job.out)
    assert (scores["HasAns_f1"], scores["NoAns_f1"], scores["total"]) == (100, 0, 2)


def test_missing_predictions_are_wrong_even_where_there_is_no_answer(box):
    job = score(
        box, BOTH, [{"id": 7, "prediction_text": "the 서울!"}, {"id": 9, "prediction_text": ""}]
    )
    assert json.loads(job.out)["exact"] == 50
    assert "no prediction for 1 of 2 questions, such as b; each counts as wrong" in job.err
    assert "1 prediction for ids that are not in dev.json, such as 9" in job.err


@pytest.mark.parametrize(
    ("right", "given", "f1"),
    [
        ("The A-Team", "ateam", 100),
        ("x—the—y", "x— —y", 100),
        ("ΟΔΟΣ İ", "οδος i\u0307", 100),
        ("x\x1cx\u00a0y", "x y", 80),
        ("theé", "é", 0),
        ("an", "", 100),
    ],
)
def test_answers_are_compared_by_the_rules_of_the_official_script(box, right, given, f1):
    asked = [record(context=right, answers=[{"text": right, "answer_start": 0}])]
    assert json.loads(score(box, asked, {7: given}).out)["f1"] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(record(), record(id="7")), "the id 7 is used twice: at line 1 and at line 2"),
        ([record(question=None)], 'question 7 has no "question"'),
        ([record(context=None)], 'question 7 has no "context"'),
        ([record(), record(id=None)], 'the question at [1] has no "id"'),
        ([record(), record(id=8, answers=None)], 'question 8 has no "answers", though others'),
        ([record(answers=None)], "and scoring needs them"),
        ([record(answers=[{"text": "x", "answer_start": "y"}])], 'with no "answer_start" that is'),
        ([record(is_impossible=True)], 'question 7 has an answer, and yet "is_impossible"'),
        (lines(record(), record(id=8))[:-9], "line 2, column"),
        (lines(record(), record(id=8))[:-3] + "\n" + lines(record(id=9)), "line 2, column"),
        (lines(record()) + "\0\0", "it has a NUL byte"),
        ("{'data': []}", "line 1, column 2"),
        (
            '{"data": [],\n "x": NaN}',
            'column 7 is not JSON: invalid literal\n       near: "x": NaN}',
        ),
        ({"data": []}, "has no questions"),
        ({"7": "서울"}, "it is no SQuAD file"),
        ("[" * 100_000 + "]" * 100_000, "it nests more than 32 deep"),
        (json.dumps(BOTH).encode("utf-16"), "it is UTF-16"),
        (lines(record(context="é")).encode("latin-1", "replace"), "the text is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "file",
)
def test_a_faulty_file_is_named_with_its_question(box, content, cause):
    error = score(box, content, {}, status=2).err
    assert error.startswith("error: dev.json")
    assert cause in error


def test_a_file_in_which_no_question_has_an_answer_gets_a_warning(box):
    assert "every question counts as unanswerable" in score(box, BOTH[1:], {"b": ""}).err


def test_a_file_beyond_the_limit_is_not_read(box):
    os.truncate(box.write("dev.json", "{}"), 2**30 + 1)
    error = box.run("train squad --predict-file dev.json --score x", status=2).err
    assert "larger than the limit of 1 GiB" in error


@pytest.fixture
def model(box):
    write_squad(box.folder / "dev.json", paragraphs(6))
    return write_model(box.folder / "model")


def predict(box, out="out", status=0, source="model"):
    command = f"train squad --cpu --model {source} --predict-file dev.json --out {out}"
    return box.run(command, status=status)


def test_an_answer_off_its_offset_stops_training_unless_it_is_repaired_or_skipped(box, model):
    def train(name, answers, options="", status=0):
        records = [record(id=n, answers=[answer]) for n, answer in enumerate(answers)]
        (box.folder / name).write_text(lines(*records))
        command = f"train squad --cpu --model model --train-file {name} --out {name}.out {options}"
        return box.run(command, status=status).err

    right, in_bytes, in_utf16 = ({"text": "서울", "answer_start": at} for at in (10, 25, 11))
    faulty = [right, in_bytes, in_utf16, {"text": "부산", "answer_start": 10}]
    error = train("stop", faulty, status=2)
    assert 'question 1: "서울" is at character 10, not 25, which counts bytes' in error
    assert 'question 2: "서울" is at character 10, not 11, which counts UTF-16 units' in error
    assert 'question 3: its context does not have "부산"' in error
    assert "its answer at 5 is empty" in train("empty", [{"text": "", "answer_start": 5}], status=2)
    assert "nothing to learn" in train("none", [{"text": "", "answer_start": -1}], status=2)
    assert "on 1 question in" in train("skip", faulty, "--bad-offsets skip")
    assert train("repair", faulty, "--bad-offsets repair").count("2 repaired, 1 skipped") == 1
    train("right", [right] * 3)
    weights = [box.folder / f"{name}.out/model.safetensors" for name in ("repair", "right")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def test_old_names_no_prefix_and_tokenizer_json_give_the_same_answers(box, model):
    from safetensors.torch import load_file, save_file
    from transformers import AutoTokenizer

    old = shutil.copytree(model, box.folder / "old")
    (old / "vocab.txt").unlink()
    AutoTokenizer.from_pretrained(model).backend_tokenizer.save(str(old / "tokenizer.json"))
    weights = {
        name.removeprefix("bert.")
        .replace("Norm.weight", "Norm.gamma")
        .replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in load_file(model / "model.safetensors").items()
    }
    save_file(weights, old / "model.safetensors")
    predict(box, "a")
    predict(box, "b", source="old")
    assert read_json(box, "a/nbest_predictions.json") == read_json(box, "b/nbest_predictions.json")


def test_a_model_that_cannot_be_used_is_refused_by_name(box, model):
    faults = [
        ("config.json", {"model_type": "roberta"}, "its architecture is roberta"),
        ("config.json", {"hidden_act": "silu"}, "its activation is silu"),
        ("config.json", {"num_attention_heads": 0}, '"num_attention_heads" cannot be 0'),
        ("config.json", {"num_hidden_layers": 3}, '2.attention.self.query.weight" is missing'),
        ("config.json", {"hidden_size": 64}, 'word_embeddings.weight" has shape'),
        ("config.json", {"vocab_size": 9}, "and its config.json only 9"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "is BertJapanese"),
        ("tokenizer_config.json", {"cls_token": "<s>"}, "the vocabulary has no <s>"),
        ("tokenizer.json", {"model": {"type": "BPE"}}, 'its model is "BPE"'),
        ("added_tokens.json", {"covid": 99}, "it has added tokens, such as covid"),
    ]
    for number, (name, changes, cause) in enumerate(faults):
        file = shutil.copytree(model, box.folder / str(number)) / name
        file.write_text(json.dumps((read_json(box, file) if file.exists() else {}) | changes))
        assert cause in predict(box, status=2, source=number).err
    assert not (box.folder / "out").exists()


def test_damaged_weights_are_refused(box, model):
    file = model / "model.safetensors"
    whole = file.read_bytes()
    beyond = whole.replace(b'"data_offsets":[0,', b'"data_offsets":[9,')
    for damaged in (whole[:-1], whole[:5], struct.pack("<Q", 2**63) + whole[8:], beyond):
        file.write_bytes(damaged)
        assert "is not a whole safetensors file" in predict(box, status=1).err
    file.write_bytes(whole[:-4] + struct.pack("<f", float("nan")))
    assert "has a NaN or an infinity" in predict(box, status=2).err
