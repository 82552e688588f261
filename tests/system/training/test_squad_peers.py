"""Question answering gives the tokens, gradients, losses and answers that transformers gives."""

import itertools
import json
import re

import pytest

from benchmarks.recipes import squad_peer
from benchmarks.recipes.squad_files import every_nth_paragraph

from pictures import reference_data
from questions import TUNED, from_hub, paragraphs, read_json, write_model, write_squad

pytestmark = pytest.mark.peer

TWO = "--cpu --nproc-per-node 2"
ODD_TEXTS = [
    "",
    "서울은 대한민국의 수도이다. 東京タワー、北京。",
    "I ❤️ you 👨‍👩‍👧, 🇰🇷 flags!",
    "Cafe\u0301 naïve İstanbul ΟΔΟΣ straße ǅ ﬁ ≠ ½",
    "a\x00b\ufffdc\u200bd\u00ade\x85f\u2028g\u3000h\r\ni\x0bj\ue000k",
    "x[SEP]y [cls] [MASK][PAD] [UNK",
    "a" * 100 + " " + "a" * 101 + " ##ing $5+3^2 «q» हिन्दी ภาษาไทย",
    # Later blocks have characters that are newer than the peer's tables.
    " ".join(f"a{chr(code)}b" for code in range(1, 0x530)),
]


def run_program(box, *words):
    return box.spawn(["training_tests", *words]).wait().out


@pytest.mark.parametrize("casing", ["uncased", "cased"])
@pytest.mark.slow
def test_ids_and_offsets_are_those_of_tokenizers_on_the_whole_dev_set(box, casing):
    from tokenizers import BertWordPieceTokenizer

    questions = squad_peer.read_questions(reference_data("squad/dev-v2.0.rebuilt.json"))
    assert len(questions) == 11873
    texts = [*dict.fromkeys(q[key] for q in questions for key in ("context", "question"))]
    texts += ODD_TEXTS
    vocabulary = reference_data("squad/bert-base-uncased-vocab.txt")
    if casing == "cased":
        vocabulary = from_hub(TUNED, "vocab.txt") / "vocab.txt"
    (box.folder / "texts.json").write_text(json.dumps(texts))
    lines = run_program(box, "tokens", vocabulary, casing, "texts.json").splitlines()
    peer = BertWordPieceTokenizer(str(vocabulary), lowercase=casing == "uncased")
    encodings = peer.encode_batch(texts, add_special_tokens=False)
    for text, line, encoding in zip(texts, lines, encodings, strict=True):
        byte = [0, *itertools.accumulate(len(character.encode()) for character in text)]
        pairs = zip(encoding.ids, encoding.offsets, strict=True)
        expected = [n for token, (begin, end) in pairs for n in (token, byte[begin], byte[end])]
        assert list(map(int, line.split())) == expected, text


def assert_same_gradients(box, folder):
    import torch
    from safetensors.torch import load_file, save_file
    from transformers import AutoModelForQuestionAnswering

    model = AutoModelForQuestionAnswering.from_pretrained(folder, attn_implementation="eager")
    torch.manual_seed(0)
    mask = torch.arange(24) < torch.tensor([[24], [17], [9]])
    types = mask & (torch.arange(24) >= 5)
    ids = torch.randint(5, min(model.config.vocab_size, 9000), (3, 24)) * mask
    places = torch.tensor([[7, 9], [0, 0], [6, 6]])
    inputs = {"ids": ids, "types": types, "mask": mask, "places": places}
    save_file(inputs, box.folder / "inputs.safetensors")
    run_program(box, "gradients", folder)
    ours = load_file(box.folder / "results.safetensors")
    head = {name: ours.pop(f"value.qa_outputs.{name}") for name in ("weight", "bias")}
    model.qa_outputs.load_state_dict(head)  # it may be new
    more = {"token_type_ids": types.long()} if model.config.model_type == "bert" else {}
    output = model(ids, mask, start_positions=places[:, 0], end_positions=places[:, 1], **more)
    output.loss.backward()
    theirs = {name: parameter.grad for name, parameter in model.named_parameters()}
    theirs["logits"] = torch.stack([output.start_logits, output.end_logits])
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bert", {"hidden_act": "gelu_new", "layer_norm_eps": 0.1}),
        ("distilbert", {"activation": "relu"}),
    ],
)
def test_logits_and_gradients_follow_the_config(box, kind, settings):
    assert_same_gradients(box, write_model(box.folder / "model", kind, **settings))


# BERT's file has the old names gamma and beta, and no last layer.
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", TUNED])
@pytest.mark.slow
def test_logits_and_gradients_of_published_models(box, name):
    assert_same_gradients(box, from_hub(name, "config.json", "model.safetensors"))


def their_losses(folder, rows, batches, lr):
    import torch
    import transformers

    model = transformers.AutoModelForQuestionAnswering.from_pretrained(folder).eval()
    pad = transformers.DataCollatorWithPadding(transformers.AutoTokenizer.from_pretrained(folder))
    groups = [
        {"params": [p for p in model.parameters() if (p.dim() > 1) == decays], "weight_decay": rate}
        for decays, rate in ((True, 0.5), (False, 0))
    ]
    optimizer = torch.optim.AdamW(groups, lr)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 2, len(batches))
    for batch in batches:
        loss = model(**pad([rows[index] for index in batch])).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        yield loss.item()


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_windows_and_20_steps_on_2_ranks_follow_transformers(box, kind):
    from transformers import AutoTokenizer

    folder = write_model(box.folder / "model", kind)
    file = write_squad(box.folder / "train.json", paragraphs(40))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    windows = list(squad_peer.windows(tokenizer, squad_peer.read_questions(file), 36, 8))
    assert len(windows) > 50
    batch = -(-len(windows) // 10)
    cuts = json.dumps({"length": 36, "stride": 8, "batch": batch, "epochs": 2})
    ours = json.loads(run_program(box, "batches", folder / "vocab.txt", file, cuts))
    assert ours["windows"] == [[w["ids"].tolist(), list(w["answer"])] for w in windows]

    options = f"--max-seq-length 36 --doc-stride 8 --batch-size {batch} --lr 3e-3 --dropout 0"
    options += " --weight-decay 0.5 --log-steps 1"
    job = box.run(f"train squad {TWO} --model model --train-file {file} {options} --out out")
    losses = [float(loss) for loss in re.findall(r"^step=\d+ loss=(\S+)", job.out, re.M)]
    assert len(losses) == 20
    rows = [squad_peer.labelled(window, kind == "bert") for window in windows]
    assert losses == pytest.approx(
        list(their_losses(folder, rows, ours["batches"], 3e-3)), abs=1e-4
    )


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_it_learns_and_transformers_loads_the_model_and_gives_the_same_answers(box, kind):
    import transformers

    write_model(box.folder / "model", kind)
    write_squad(box.folder / "train.json", paragraphs(600))
    file = write_squad(box.folder / "dev.json", paragraphs(60, seed=1))
    options = "--train-file train.json --predict-file dev.json --max-seq-length 40 --doc-stride 9"
    box.run(f"train squad {TWO} --model model {options} --lr 5e-3 --epochs 4 --out out")
    assert read_json(box, "out/metrics.json")["f1"] > 90
    out = box.folder / "out"
    model, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
        out, output_loading_info=True
    )
    assert not any(report.values())
    tokenizer = transformers.AutoTokenizer.from_pretrained(out)
    questions = squad_peer.read_questions(file)
    theirs = squad_peer.answers(model, tokenizer, questions, 0, length=40, stride=9)
    assert read_json(box, "out/predictions.json") == theirs
    assert {"", "Café", "서울"} <= set(theirs.values())


@pytest.mark.slow
def test_the_published_distilbert_scores_as_it_should_on_a_slice(box):
    whole = reference_data("squad/dev-v1.1.rebuilt.json")
    file = every_nth_paragraph(whole, 80, box.folder / "slice.json")
    from_hub(TUNED, "config.json", "vocab.txt", "tokenizer_config.json", "model.safetensors")
    box.run(f"train squad {TWO} --model {TUNED} --predict-file {file} --out out")
    metrics = read_json(box, "out/metrics.json")
    assert metrics["total"] > 100
    assert metrics["f1"] > 82


@pytest.mark.parametrize("name", ["v1.1-bert-ensemble", "v2.0-bert-single"])
def test_the_scorer_gives_the_official_figures(box, name):
    dev = reference_data(f"squad/dev-{name[:4]}.rebuilt.json")
    stem = reference_data(f"squad/predictions/{name}")
    scores = box.json(f"train squad --predict-file {dev} --score {stem}.json")
    assert scores == pytest.approx(read_json(box, f"{stem}.eval.json"), abs=1e-6, rel=0)
