"""`inspan train images`, from a folder to a model that timm loads."""

import os
import re
import shutil
import signal

import pytest
from PIL import Image

from pictures import cut_short, evaluation_transform, model_bytes, photo, save, write_colours
from questions import read_json
from support import BUILD, ROOT, wait_until

pytestmark = pytest.mark.peer

SMALL = "--cpu --model cnn --size 16 --batch-size 12"
TWO = "--nproc-per-node 2"


@pytest.fixture(autouse=True)
def photos(box):
    write_colours(box.folder / "photos/train", 12)
    # It lacks a class.
    write_colours(box.folder / "photos/val", 5, names=("green", "red"), seed=1)
    box.env["HF_HUB_CACHE"] = str(box.folder / "hub")
    return box.folder / "photos"


def train(box, options, out="out", status=0):
    return box.run(f"train images photos --out {out} {options}", status=status)


def save_timm_weights(architecture, file):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    # With timm's zeros, no block would add anything to the logits.
    weights = timm.create_model(architecture, zero_init_last=False).state_dict()
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file(weights, file)
    return weights


def assert_agrees(box, model, size, resized):
    """The logged score and the predictions are those of `model`."""
    import torch

    classes = (box.folder / "out/classes.txt").read_text().split()
    predictions = box.json(f"train images --cpu {TWO} --predict photos/val --json --out out")
    files = [box.folder / entry["path"] for entry in predictions["predictions"]]
    assert len(files) == 10
    transform = evaluation_transform(size, resized)
    with torch.no_grad():
        logits = model.eval()(torch.stack([transform(Image.open(file)) for file in files]))
    labels = torch.tensor([classes.index(file.parent.name) for file in files])
    metrics = read_json(box, "out/metrics.json")
    loss = torch.nn.functional.cross_entropy(logits, labels).item()
    assert metrics["val_loss"] == pytest.approx(loss, rel=1e-3, abs=1e-5)
    assert metrics["val_accuracy"] == (logits.argmax(1) == labels).double().mean().item()
    for entry, row in zip(predictions["predictions"], logits.softmax(1), strict=True):
        assert entry["label"] == classes[row.argmax()]
        assert entry["probability"] == pytest.approx(row.max().item(), abs=1e-4)


def need_no_resizing(photos, size):
    """Then Pillow has nothing to round, and logits can be compared closely."""
    for file in photos.glob("val/*/*"):
        Image.open(file).resize((size, size)).save(file)


@pytest.mark.parametrize(
    "architecture", ["resnet18", pytest.param("resnet50", marks=pytest.mark.slow)]
)
def test_timm_loads_the_model_and_gets_the_logged_score(box, photos, architecture):
    import timm

    start = save_timm_weights(architecture, box.folder / "start.safetensors")
    need_no_resizing(photos, 64)
    job = train(box, f"--cpu {TWO} --weights start.safetensors --size 56 --epochs 2 --lr 1e-4")
    assert re.findall(r"^epoch=(\d) val_loss=\S+ val_accuracy=\S+ ", job.out, re.M) == ["1", "2"]
    model = timm.create_model(f"local-dir:{box.folder / 'out'}", pretrained=True)
    assert model.pretrained_cfg["label_names"] == ["blue", "green", "red"]
    assert 0 < (model.conv1.weight - start["conv1.weight"]).abs().max() < 1e-3
    assert_agrees(box, model, 56, 64)


def test_weights_for_other_classes_are_fine_tuned_unless_options_say_otherwise(box):
    from safetensors.torch import load_file

    start = save_timm_weights("resnet18", box.folder / "start.safetensors")

    def tuned(out, options):
        train(box, f"--cpu --weights start.safetensors --size 32 --epochs 1 {options}", out)
        return load_file(box.folder / out / "model.safetensors")

    usual, slow = tuned("usual", ""), tuned("slow", "--head-lr 1e-9 --batch-norm update")
    # The one step of Adam moves each weight by its learning rate.
    step = (usual["conv1.weight"] - start["conv1.weight"]).abs().max()
    assert step == pytest.approx(2e-4, rel=0.05)
    assert (usual["fc.bias"] - slow["fc.bias"]).abs().max() == pytest.approx(0.01, rel=0.05)
    assert usual["bn1.running_mean"].equal(start["bn1.running_mean"])
    assert not slow["bn1.running_mean"].equal(start["bn1.running_mean"])
    assert not tuned("whole", "--min-crop 1")["conv1.weight"].equal(usual["conv1.weight"])


def test_the_cnn_learns_and_is_the_one_that_the_manual_describes(box, photos):
    from safetensors.torch import load_file
    from torch import nn

    need_no_resizing(photos, 16)
    train(box, f"{SMALL} --epochs 12 --augment flip --optimizer sgd --lr 0.01 --cache 10M")
    assert read_json(box, "out/metrics.json")["val_accuracy"] == 1
    model = nn.Sequential()
    for block, before in enumerate((3, 32, 64, 128, 256), 1):
        model.add_module(f"conv{block}", nn.Conv2d(before, 16 << block, 3, padding=2))
        model.add_module(f"bn{block}", nn.BatchNorm2d(16 << block))
        model.extend([nn.LeakyReLU(), nn.MaxPool2d(2)])
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()]).add_module("fc", nn.Linear(512, 3))
    model.load_state_dict(load_file(box.folder / "out/model.safetensors"))
    assert_agrees(box, model, 16, 16)
    line = box.run("train images --cpu --out out --predict photos/val/red/00.jpg").out
    assert re.fullmatch(r"photos/val/red/00.jpg\tred\t[01]\.\d{4}\n", line)
    several = train(box, "--cpu --epochs 3 --predict photos/val/red/00.jpg photos/val/green")
    assert [line.split("\t")[1] for line in several.out.splitlines()] == ["red"] + ["green"] * 5
    assert "uses the model in out as it is, and ignores photos, --epochs" in several.err


def test_the_batch_is_global_so_two_ranks_train_as_one_with_two_passes(box):
    options = f"{SMALL} --epochs 1 --optimizer sgd --lr 0.01"
    losses = []
    for out, more in enumerate((TWO, "--accumulate 2", "--accumulate auto")):
        train(box, f"{options} {more}", out)
        losses.append(read_json(box, f"{out}/metrics.json")["train_loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    # BatchNorm sees whole batches there.
    assert losses[0] != pytest.approx(losses[2], rel=1e-3)


def test_mixed_precision_trains_and_leaves_float32_weights(box):
    from safetensors.numpy import load_file

    for amp in ("off", "bf16", "fp16"):
        train(box, f"{SMALL} {TWO} --size 8 --epochs 1 --lr 1e-5 --amp {amp}", amp)
        assert load_file(box.folder / amp / "model.safetensors")["fc.weight"].dtype == "float32"
    full, *halves = (read_json(box, f"{amp}/metrics.json") for amp in ("off", "bf16", "fp16"))
    for half in halves:
        assert 0 < abs(half["train_loss"] - full["train_loss"]) < 0.2


def test_a_killed_run_resumes_into_the_same_model(box, photos):
    cut_short(photos / "train/red/00.jpg")
    options = f"{SMALL} {TWO} --epochs 6 --checkpoint-steps 2"
    train(box, options, "whole")
    job = box.start(f"train images photos --out out {options}")
    job.says("epoch=2")
    job.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    assert "resumed in epoch" in train(box, f"{options} --workers 3 --cache 1M").err
    assert model_bytes(box, "out") == model_bytes(box, "whole")
    assert read_json(box, "out/metrics.json") == read_json(box, "whole/metrics.json")

    (box.folder / "out/model.safetensors").unlink()
    again = train(box, options)
    assert "has finished already" in again.err
    assert again.out.startswith("epoch=6 val_loss=")
    assert model_bytes(box, "out") == model_bytes(box, "whole")


def test_other_settings_or_images_are_refused_and_nothing_is_overwritten(box, photos):
    train(box, f"{SMALL} --epochs 1")
    before = model_bytes(box, "out")
    (photos / "train/red/00.jpg").unlink()
    error = train(box, f"{SMALL} --epochs 1 --lr 0.02 --augment none", status=2).err
    assert "--lr was 0.001, and is now 0.02; --augment was crop, and is now none" in error
    assert "the training set had 36 files, and now has 35" in error
    assert (
        "training cnn on 35 images at 16x16"
        in train(box, "--cpu --epochs 1 --weights out", "next").err
    )
    shutil.rmtree(box.folder / "out/checkpoints")
    assert "would be overwritten" in train(box, f"{SMALL} --epochs 1", status=2).err
    assert model_bytes(box, "out") == before


def test_a_copy_with_other_contents_is_refused_but_a_repair_or_another_val_is_not(box, photos):
    options = f"{SMALL} --epochs 1"
    train(box, f"{options} {TWO}")
    before = read_json(box, "out/metrics.json")["val_loss"]
    save(photo(9, 9), photos / "train/blue/00.jpg")
    shutil.rmtree(photos / "val/red")
    assert "has finished already" in train(box, f"{options} --accumulate 3").err
    assert read_json(box, "out/metrics.json")["val_loss"] != pytest.approx(before)
    write_colours(photos / "train", 12, seed=5)
    assert "the same names, but other contents" in train(box, options, status=2).err


def test_the_users_own_files_in_out_are_not_overwritten(box):
    box.write("metrics.json", "mine")
    assert "metrics.json would be overwritten" in train(box, SMALL, ".", status=2).err


@pytest.mark.parametrize(
    ("folders", "status", "words"),
    [
        ("train_set/a train_set/b val/a", 2, "look like parts of a data set"),
        ("train test", 2, "look like parts of a data set"),
        ("bus/day train/day train/night", 2, "could be the training set, or a class beside bus"),
        ("train/a train/b test/a", 0, "data/test is not used"),
        ("bus train train/@eaDir", 0, "data has 2 classes: bus, train"),
        ("a b c bullet_train test_tube", 0, "data has 5 classes"),
        ("valid invalid", 0, "data has 2 classes: invalid, valid"),
    ],
)
def test_a_layout_is_never_misread_in_silence(box, folders, status, words):
    for folder in folders.split():
        for number in range(3):
            save(photo(9, 9), box.folder / f"data/{folder}/{number}.png")
    assert words in box.run(f"train images data --out out {SMALL} --epochs 1", status=status).err


def test_the_settings_and_config_of_the_first_release_resume_and_predict(box, photos):
    """They also pin the seeded split, and the hash of the images' names."""
    for file in photos.glob("train/*/*"):
        os.truncate(file, 8192)  # the size that is stored, whatever the encoder
    command = f"train images photos/train --out out {SMALL} --epochs 1"
    predict = "train images --cpu --predict photos/val --json --out out"
    box.run(command)
    expected = box.json(predict)
    shutil.copytree(ROOT / "tests/fixtures/image-run-v1", box.folder / "out", dirs_exist_ok=True)
    assert box.json(predict) == expected
    assert "has finished already" in box.run(command).err
    # That release passed such files over, so its run has to go on without them.
    for name in ("red/scan.bmp", "scans/1.tif"):
        save(photo(9, 9), photos / "train" / name)
    for epochs in (2, 3):
        assert box.run(f"{command} --epochs {epochs}").out.startswith(f"epoch={epochs} ")
    assert "has 4 classes" in box.run(f"{command} --out new").err


def test_bad_files_are_named_and_counted_even_if_a_rank_has_nothing_else(box, photos):
    shutil.rmtree(photos / "val")
    bad = sorted(photos.glob("train/*/0[0-7].*"))
    for file in bad:
        cut_short(file)
    # Shares of one image, which a ResNet brings down to one pixel.
    options = f"--cpu {TWO} --size 16 --batch-size 2 --epochs 1 --val-fraction 0.5 --lr 1e-5"
    job = train(box, options)
    assert "18 images at 16x16, validating on 18 split off them" in job.err
    metrics = read_json(box, "out/metrics.json")
    assert metrics["skipped"] == len(bad) == 24
    for file in bad:
        assert job.err.count(f"skipped {file.relative_to(box.folder)}: it is cut short") == 1
    assert "it is cut short" in train(box, f"{options} --strict", "strict", status=1).err


def test_a_folder_without_images_and_names_that_are_not_utf8_are_told(box, photos):
    (photos / "train/scans").mkdir()
    for name in (b"\xe8.pdf", b"\xe9.pdf"):
        (photos / "train/scans" / os.fsdecode(name)).write_text("%PDF-1.4")
    assert "scans has no usable image, so it is no class" in train(box, f"{SMALL} --epochs 1").err
    paths = [file["path"] for file in read_json(box, "out/metrics.json")["skipped_files"]]
    assert paths == ["photos/train/scans/%E8.pdf", "photos/train/scans/%E9.pdf"]


@pytest.mark.parametrize("part", ["train", "val"])
def test_a_class_that_loses_all_its_files_stops_the_run(box, photos, part):
    for file in photos.glob(f"{part}/red/*"):
        cut_short(file)
    error = train(box, f"{SMALL} {TWO}", status=1).err
    assert re.search(f'class "red" has no usable {part}.* image; .*00.jpg .* cut short', error)
    assert not (box.folder / "out/model.safetensors").exists()


def test_a_class_in_a_format_that_is_not_read_stops_the_run(box, photos):
    save(photo(9, 9), photos / "train/moving/1.gif")
    assert 'the class "moving" has no usable image' in train(box, SMALL, status=1).err


def test_a_class_that_is_lost_during_the_run_stops_it(box, photos):
    job = box.start(f"train images photos --out out {SMALL} --epochs 9999")
    job.says("epoch=1")
    shutil.rmtree(photos / "train/blue")
    assert 'the class "blue" has no usable training image' in job.wait(1).err


def test_a_run_that_diverges_stops(box):
    job = train(box, f"{SMALL} --optimizer sgd --lr 1e30", status=1)
    assert "the loss has diverged in epoch 1; try a lower --lr" in job.err


def test_hub_weights_come_from_the_cache_and_hf_is_called_only_to_download(box):
    model = "models--timm--tiny.a1"
    save_timm_weights("resnet18", box.folder / model / "snapshots/abc/model.safetensors")
    (box.folder / model / "refs").mkdir()
    (box.folder / model / "refs/main").write_text("abc")
    box.write("hf", f'#!/bin/sh\necho "$@" | tee -a calls; mkdir -p hub; cp -r {model} hub')
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    for out in ("first", "second"):
        job = train(box, f"--cpu {TWO} --size 16 --epochs 1 --weights timm/tiny.a1", out)
        assert job.out.startswith("epoch=1")
    assert box.lines("calls") == ["download timm/tiny.a1 model.safetensors"]
    assert "could not download" in train(box, "--weights timm/other", status=1).err
    error = train(box, "--weights timm/tiny.a1 --model resnet50", status=2).err
    assert "are not those of a resnet50" in error


@pytest.mark.parametrize("label", ["", "done\\n  path: ", "path="])
def test_the_path_that_hf_prints_is_taken_unless_it_has_failed(box, label):
    file = box.folder / "other cache/model.safetensors"
    save_timm_weights("resnet18", file)
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    options = "--cpu --size 16 --epochs 1 --weights timm/tiny.a1"
    box.write("hf", f"#!/bin/sh\nprintf '{label}{file}\\n'; exit 1")
    assert "could not download" in train(box, options, status=1).err
    box.write("hf", f"#!/bin/sh\nprintf '{label}{file}\\n'")
    assert train(box, options).out.startswith("epoch=1")


def test_a_search_drives_it_under_the_trials_lease_and_folder(box):
    count = min(len(os.sched_getaffinity(0)), 2)
    command = "inspan train images photos --model cnn --size 16 --epochs 2"
    search = f"tune --cpu -g {count} -n 2 --study s --minimize val_loss"
    box.run(f"{search} -- {command} --lr 'loguniform(1e-4,1e-2)'")
    values = [value for (value,) in box.sql("SELECT value FROM trial_values ORDER BY trial_id")]
    saved = [read_json(box, f"inspan-runs/s/trial-{n}/metrics.json")["val_loss"] for n in (0, 1)]
    assert values == pytest.approx(saved, rel=1e-5)
    [log] = box.folder.glob("inspan-runs/s/trial-0/rank0.log")
    assert f"with {count} rank" in log.read_text()


def test_a_terminal_shows_a_bar_with_speed_and_time_left(terminal):
    terminal.type(f"inspan train images photos {SMALL} {TWO} --epochs 9999 --out out")
    bar = r"epoch \d+/9999 \[[#.]{20}\] \d+%, \d+ images/s, \S+ left"
    wait_until(lambda: "epoch=2" in (screen := terminal.screen()) and re.search(bar, screen))
    lines = [line for line in terminal.screen().splitlines() if "val_loss" in line]
    assert all(line.startswith("epoch=") for line in lines)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "needs a recipe"),
        ("image photos", 'no recipe "image"; did you mean images?'),
        ("images --out out", "needs a folder of images"),
        ("images photos", "--out is needed"),
        ("images nowhere --out out", "nowhere is not a folder"),
        ("images photos --out out --epoch 3", "no option --epoch; did you mean --epochs?"),
        ("images photos --out out --epochs 0", '--epochs must be from 1 to 1000000 (got "0")'),
        ("images photos --out out --lr nan", '--lr must be a number above 0 (got "nan")'),
        ("images photos --out out --model vit", "--model takes cnn, resnet18, resnet50"),
        ("images photos --out out --accumulate some", "--accumulate takes a count or auto"),
        ("images photos --out out -g", "-g needs a value"),
        ("images photos --out out --weights a/w.safetensors", "a/w.safetensors does not exist"),
        ("images photos/train --out photos/train/out", "would be taken for a class"),
        ("images photos/train --out photos/val/red/00.jpg", "00.jpg is not a folder"),
        ("images --predict --out out", "--predict needs a value"),
        ("images --predict photos --out out", "out has no model yet"),
    ],
)
def test_bad_input_is_named_without_waiting_for_a_device(box, gpus, line, cause):
    box.hold("-g 4")
    assert cause in box.run(f"train {line}", status=2).err
    assert not (box.folder / "out").exists()


def test_help_and_a_missing_trainer(box):
    assert "--weights" in box.run("train images --help").out
    assert "--nnodes" in box.run("train --help").out
    alone = shutil.copy(BUILD / "bin/inspan", box.folder)
    job = box.spawn([alone, "train", "images", "photos"], env={"PATH": "/nowhere"}).wait(127)
    assert "-m inspan.install_training" in job.err
