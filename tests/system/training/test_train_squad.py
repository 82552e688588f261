"""`inspan train squad` as a job: ranks, resuming, searches and what it writes."""

import json
import re
import shutil
import signal

import pytest

from questions import paragraphs, read_json, write_model, write_squad
from support import ROOT, wait_until

pytestmark = pytest.mark.peer

TWO = "--nproc-per-node 2"
TRAIN = "train squad --cpu --model model --train-file train.json --batch-size 9"


@pytest.fixture(autouse=True)
def files(box):
    write_model(box.folder / "model")
    write_squad(box.folder / "train.json", paragraphs(46))
    write_squad(box.folder / "dev.json", paragraphs(21, seed=1))
    box.env["HF_HUB_CACHE"] = str(box.folder / "hub")


def content(box, name):
    return (box.folder / name).read_bytes()


def losses(job):
    return [float(loss) for loss in re.findall(r"^step=\d+ loss=(\S+)", job.out, re.M)]


def predict(box, options="", out="out", file="dev.json", status=0):
    command = f"train squad --cpu --model model --predict-file {file} --out {out} {options}"
    return box.run(command, status=status)


def test_ranks_and_passes_do_not_change_the_losses_and_mixed_precision_hardly(box):
    ways = ["", TWO, "--accumulate 4", f"{TWO} --amp bf16", "--amp fp16"]
    one, two, passes, *halves = (
        losses(box.run(f"{TRAIN} --lr 1e-3 --dropout 0 --log-steps 1 --out {n} {way}"))
        for n, way in enumerate(ways)
    )
    assert len(one) == 12  # an epoch's last batch has one window, so a rank has none
    assert two == pytest.approx(one, abs=1e-4)
    assert passes == pytest.approx(one, abs=1e-4)
    for half in halves:
        assert half != one
        assert half[:3] == pytest.approx(one[:3], abs=0.05)


def test_a_batch_that_does_not_fit_is_taken_in_passes(box):
    write_model(box.folder / "wide", max_position_embeddings=800, num_attention_heads=8)
    long = [{**one, "context": one["context"] + " fox" * 600} for one in paragraphs(16)]
    write_squad(box.folder / "long.json", long)
    train = "inspan train squad --cpu --model wide --train-file long.json --epochs 1"
    limited = f"ulimit -d 900000; exec {train} --max-seq-length 800"
    error = box.spawn(["sh", "-c", f"{limited} --accumulate 1 --out a"]).wait(1).err
    assert "pass --accumulate auto" in error
    assert "epoch=1" in box.spawn(["sh", "-c", f"{limited} --out b"]).wait().out


def test_a_killed_run_resumes_into_the_same_model_and_answers(box):
    command = f"{TRAIN} {TWO} --predict-file dev.json --epochs 20 --checkpoint-steps 4 --out"
    box.run(f"{command} whole")
    job = box.start(f"{command} out")
    job.says("epoch=2")
    job.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    assert "resumed in epoch" in box.run(f"{command} out").err
    for name in ("model.safetensors", "nbest_predictions.json", "metrics.json"):
        assert content(box, f"out/{name}") == content(box, f"whole/{name}")
    write_squad(box.folder / "dev.json", paragraphs(5))
    assert "has finished already" in box.run(f"{command} out").err
    assert read_json(box, "out/metrics.json")["total"] == 5


def test_patience_keeps_the_model_and_answers_of_the_best_f1_and_more_epochs_go_on(box):
    command = f"{TRAIN} {TWO} --predict-file dev.json --lr 3e-3 --out out --patience 2"
    first, job = box.run(f"{command} --epochs 2"), box.run(f"{command} --epochs 90")
    scores = re.findall(r"^epoch=\d+ .*? f1=(\S+)", first.out + job.out, re.M)
    best = scores.index(max(scores, key=float)) + 1
    assert len(scores) == best + 2
    assert re.search(f"^kept_epoch={best} .*\\bf1={scores[best - 1]}\\b", job.out, re.M)
    names = ("model.safetensors", "nbest_predictions.json", "metrics.json")
    kept = [content(box, f"out/{name}") for name in names]
    assert read_json(box, "out/metrics.json")["f1"] == pytest.approx(float(scores[best - 1]), 1e-5)
    assert kept[0] != max(box.folder.glob("out/checkpoints/*/model.safetensors")).read_bytes()
    assert "has finished already" in box.run(f"{command} --epochs 90").err
    assert kept == [content(box, f"out/{name}") for name in names]
    write_squad(box.folder / "dev.json", paragraphs(5))
    assert "compares the epochs' scores, but the predict file" in box.run(command, status=2).err
    assert "needs --predict-file" in box.run(f"{TRAIN} --keep best --out other", status=2).err


@pytest.mark.parametrize("answers", [[{"text": "hill"}], {"text": ["hill"]}, ["hill"]])
def test_only_training_needs_answer_start(box, answers):
    record = {"id": "1", "question": "?", "context": "At the hill.", "answers": answers}
    box.write("train.json", json.dumps([record]))
    box.write("given.json", '{"1": "the hill"}')
    job = box.run("train squad --predict-file train.json --score given.json")
    assert (json.loads(job.out)["exact"], job.err) == (100, "")
    assert "f1=" in predict(box, file="train.json").out
    assert 'no "answer_start", which training needs' in box.run(f"{TRAIN} --out new", status=2).err


def test_other_settings_questions_or_models_never_overwrite_a_run(box):
    box.run(f"{TRAIN} --predict-file dev.json --out out")
    before = content(box, "out/model.safetensors"), content(box, "out/predictions.json")
    assert "holds another model" in predict(box, status=2).err
    write_squad(box.folder / "train.json", paragraphs(46, seed=3))
    box.write("model/tokenizer_config.json", '{"do_lower_case": false}')
    error = box.run(f"{TRAIN} --doc-stride 9 --out out", status=2).err
    assert "--model's config and tokenizer was" in error
    assert "--doc-stride was 128, and is now 9; the training questions are others" in error
    assert "with --model out, that run starts from this model" in error
    assert "would be overwritten" in box.run(f"{TRAIN} --out model", status=2).err
    box.write("metrics.json", "mine")
    assert "metrics.json would be overwritten" in predict(box, out=".", status=2).err
    assert before == (content(box, "out/model.safetensors"), content(box, "out/predictions.json"))


def test_the_settings_of_the_first_release_resume(box):
    """They also pin the hash of the questions."""
    snapshot = box.folder / "hub/models--lab--tiny/snapshots/abc"
    shutil.copytree(box.folder / "model", snapshot)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text("abc")
    box.write("hf", "#!/bin/sh\nexit 1")
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    command = f"{TRAIN} --model lab/tiny --out out"
    assert "or its download has failed; by its vocabulary, it is uncased" in box.run(command).err
    shutil.copytree(ROOT / "tests/fixtures/squad-run-v1", box.folder / "out", dirs_exist_ok=True)
    assert "has finished already" in box.run(command).err


def test_a_model_of_format_1_keeps_its_windows_and_a_later_one_is_refused(box):
    stored = json.loads((ROOT / "tests/fixtures/squad-model-v1/config.json").read_text())
    predict(box, "--max-seq-length 24 --doc-stride 4", "asked")
    (box.folder / "model/config.json").write_text(json.dumps(stored))
    predict(box, "", "stored")
    name = "nbest_predictions.json"
    assert read_json(box, f"stored/{name}") == read_json(box, f"asked/{name}")
    stored["trained_with"]["format"] = 2
    (box.folder / "model/config.json").write_text(json.dumps(stored))
    line = "train squad --cpu --model model --predict-file dev.json --out later"
    assert "from a newer Inspan" in box.run(line, status=2).err


def test_ranks_share_the_predictions_and_the_files_agree(box):
    small = "--max-seq-length 24 --n-best 5"
    predict(box, small, "one")
    job = predict(box, f"{small} {TWO} --batch-size 5")
    found, metrics = read_json(box, "out/predictions.json"), read_json(box, "out/metrics.json")
    assert found == read_json(box, "one/predictions.json")
    assert f"f1={metrics['f1']:.6g} " in job.out
    scored = box.json("train squad --predict-file dev.json --score out/predictions.json")
    assert scored.items() <= metrics.items()
    odds = read_json(box, "out/null_odds.json")
    for number, (key, listed) in enumerate(read_json(box, "out/nbest_predictions.json").items()):
        assert len({entry["text"] for entry in listed}) == 6
        assert all(entry["text"] in paragraphs(21, seed=1)[number]["context"] for entry in listed)
        assert sum(entry["probability"] for entry in listed) == pytest.approx(1)
        assert found[key] == listed[0]["text"]
        assert (found[key] == "") == (odds[key] > 0)


def test_ranks_may_take_other_passes_but_not_mix_them_with_auto(box):
    def on_two(options, status):
        rank = f"-np 1 inspan-train squad --model model --batch-size 8 {options}"
        command = f"mpirun --allow-run-as-root --oversubscribe {rank} : {rank} --accumulate 4"
        return box.spawn(command.split()).wait(status)

    predict(box, out="one")
    on_two("--predict-file dev.json --out two", 0)
    assert read_json(box, "one/predictions.json") == read_json(box, "two/predictions.json")
    assert "--accumulate auto" in on_two("--train-file train.json --out out", 1).err


def test_the_best_threshold_gives_the_best_score_in_the_windows_of_training(box):
    box.run(f"{TRAIN} --predict-file dev.json --lr 3e-3 --max-seq-length 30 --epochs 5 --out out")
    first = read_json(box, "out/metrics.json")
    again = "train squad --cpu --predict-file dev.json --out out"
    box.run(f"{again} --null-threshold {first['best_f1_thresh']}")
    assert read_json(box, "out/metrics.json")["f1"] == pytest.approx(first["best_f1"])
    assert first["best_f1"] >= first["f1"]
    box.run(f"{again} --null-threshold -99")
    assert set(read_json(box, "out/predictions.json").values()) == {""}
    box.run(f"{again} --no-answer never")
    assert all(read_json(box, "out/predictions.json").values())
    assert not (box.folder / "out/null_odds.json").exists()


def test_questions_without_answers_are_predicted_and_not_scored(box):
    asked = [("", "Where?"), ("fox", "where " * 99), ("cafe\u0301", "")]
    records = [{"id": n, "context": c, "question": q} for n, (c, q) in enumerate(asked)]
    box.write("new.json", json.dumps(records))
    predict(box)
    job = predict(box, f"{TWO} --max-answer-length 9 --batch-size 99", file="new.json")
    assert job.err.count("cut the end off 1 long question") == 1
    found = read_json(box, "out/predictions.json")
    assert (found["0"], found["1"]) == ("", "fox")
    listed = [entry["text"] for entry in read_json(box, "out/nbest_predictions.json")["2"]]
    assert "cafe\u0301" in listed
    assert not (box.folder / "out/metrics.json").exists()


def test_a_search_drives_it(box):
    command = f"inspan {TRAIN.replace('--cpu', '')} --predict-file dev.json"
    box.run(f"tune --cpu -n 2 --study s --maximize f1 -- {command} --lr 'loguniform(1e-4,1e-2)'")
    values = [value for (value,) in box.sql("SELECT value FROM trial_values ORDER BY trial_id")]
    saved = [read_json(box, f"inspan-runs/s/trial-{n}/metrics.json")["f1"] for n in (0, 1)]
    assert values == pytest.approx(saved, rel=1e-5)


def test_a_run_that_diverges_stops_and_saves_no_model(box):
    for step, more in {6: "", 4: "--checkpoint-steps 4"}.items():
        error = box.run(f"{TRAIN} {TWO} --lr 1e30 {more} --out {step}", status=1).err
        assert f"the loss has diverged by step {step}; try a lower --lr" in error
        assert not list((box.folder / str(step)).rglob("model.safetensors"))


def test_bad_input_is_named_without_waiting_for_a_device(box, gpus):
    from safetensors.numpy import load_file, save_file

    box.hold("-g 4")
    file = shutil.copytree(box.folder / "model", box.folder / "bare") / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if "qa_outputs" not in k}, file)
    for line, cause in {
        "--out out": "needs --train-file, --predict-file or both",
        "--train-file train.json --out out": "--model is needed",
        "--model model --train-file train.json": "--out is needed",
        "--model model train.json --out out": "train.json needs an option before it",
        "--model model --train-fil train.json": "did you mean --train-file?",
        "--model nowhere --train-file train.json --out out": "nowhere is no folder",
        "--model model --train-file none.json --out out": "none.json does not exist",
        "--model model --train-file train.json --max-seq-length 513 --out out": "at most 512",
        "--model bare --predict-file dev.json --out out": "has not been trained to answer",
        "--predict-file dev.json --score x --null-threshold 1": "acts when a model answers",
        "--score dev.json": "--score needs --predict-file",
    }.items():
        assert cause in box.run(f"train squad {line}", status=2).err
    assert not (box.folder / "out").exists()
