"""Label files, class weights, scores by class and the choice of an epoch in the image recipe."""

import csv
import json
import math
import re
import shutil
import unicodedata

import pytest

from pictures import model_bytes, photo, save, write_colours
from questions import read_json

pytestmark = pytest.mark.peer

SMALL = "--cpu --model cnn --size 16 --batch-size 12"
TWO = "--nproc-per-node 2"
ROWS = [
    ("01.jpg", "cat"),
    ("02.jpg", "cat"),
    ("été.png", "Hund, groß"),
    ("deep/04.jpg", "Hund, groß"),
]


def train(box, options, out="out", status=0):
    return box.run(f"train images photos --out {out} {SMALL} {options}", status=status)


def table(form='{},"{}"', head="file,label\n", end="\n", rows=ROWS):
    return head + "".join(form.format(*row) + end for row in rows)


@pytest.fixture
def flat(box):
    for name in (*(name for name, _ in ROWS), "unlabelled.jpg", "a/twin.jpg", "b/twin.jpg"):
        # As macOS stores the names.
        save(photo(9, 9), box.folder / "photos" / unicodedata.normalize("NFD", name))


def test_a_label_file_as_people_save_it_gives_the_same_run(box, flat):
    box.write("labels.csv", table())
    job = train(box, "--labels labels.csv --epochs 1")
    assert 'the images in column "file" and their classes in column "label"' in job.err
    assert box.lines("out/classes.txt") == ["Hund, groß", "cat"]
    forms = [
        "\ufeff" + table(end="\r\n"),
        table("{};{}", "sep=;\nBild;Art\n", ";;\r"),
        table("{}\t{}", ""),
        table('"{1}", "{0}" ', "My labels,\n\n Class , Image\n", "\n,\n"),
        table('7,"{}","a\nnote","{}"', ",path,note,Label\n", rows=ROWS[::-1]),
        table('photos/{},"{}"') + table(),
        table('C:\\Users\\me\\photos\\{},"{}"').replace("/", "\\"),
        table(f'{box.folder}/photos/{{}},"{{}}"'),
        re.sub(r"deep/|\.jpg|\.png", "", table(head="id,breed\n")),
    ]
    for form in forms:
        (box.folder / "labels.csv").write_bytes(form.encode())
        assert "finished already" in train(box, "--labels labels.csv --epochs 1").err, form


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table() + "05.jpg,cat", 'labels.csv:6: there is no image "05.jpg" under photos'),
        (table(head="file,label\n00,cat\n"), 'labels.csv:2: there is no image "00"'),
        (table() + "01.jpg,dog", '"01.jpg" is "dog" here, and "cat" on line 2'),
        (table() + "unlabelled.jpg,", "labels.csv:6: the label is empty"),
        (table() + "unlabelled.jpg,Cat", '"Cat" is nearly the same as "cat" on line 2'),
        (table() + "unlabelled.jpg,\uff43\uff41\uff54.", "is nearly the same as"),
        (table(head="00,cat\n"), 'labels.csv:1: there is no image "00"'),
        (table() + "twin.jpg,cat", 'could be "a/twin.jpg" or "b/twin.jpg"'),
        (table() + '"twin.jpg,cat', "labels.csv:6: a quote is never closed"),
        (table("{},{}"), "labels.csv:4: it has more cells than the first row"),
        (table("{},1,0", "file,cat,dog\n"), "cannot tell which column has the classes"),
        (table("{} x", "file label\n"), "no column names images"),
        (table("{}", "file\n"), "there is only one column"),
        (table('{},"{}",fold 1', "file,label,split\n"), "must be train, val or test"),
        (table(rows=ROWS[:2]), 'has only the class "cat"'),
        (table().encode("cp1252"), 'save it as "CSV UTF-8"'),
        (table().encode("utf-16"), 'save it as "CSV UTF-8"'),
        (b"PK\x03\x04", "is a workbook"),
        ("", "labels.csv is empty"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", str(value))[-30:],
)
def test_a_label_file_that_could_be_misread_is_refused(box, flat, content, cause):
    (box.folder / "labels.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    assert cause in train(box, "--labels labels.csv", status=2).err


def test_a_label_file_has_splits_and_numbers_keep_their_order(box, flat):
    rows = "01,10,train 02,2.0,Train deep/04,2,val unlabelled,,test"
    box.write("labels.csv", "id,target,split\n" + rows.replace(" ", "\n"))
    job = train(box, "--labels labels.csv --epochs 1")
    assert "on 2 images at 16x16, validating on 1, with" in job.err
    assert "the test split, with 1 row, is not used" in job.err
    assert box.lines("out/classes.txt") == ["2", "10"]


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("No,image_id,label,data set", "{n},{id},{label},{split}"),
        ("Unnamed: 0,id,class id,labels,is_valid", "{n},{id},1,{label},{flag}"),
        (",label,fold", "{id},{label},{split}"),
        ("", "{split},{id},{label}"),
    ],
)
def test_row_numbers_are_not_taken_for_images_and_any_split_column_counts(box, head, row):
    for number in range(1, 7):
        save(photo(9, 9), box.folder / f"photos/{number}.png")

    def write(head, row):
        ids = enumerate((4, 1, 6, 2, 5, 3), 1)
        cells = [{"n": n, "id": id, "label": 1 + (id > 3), "flag": id == 6} for n, id in ids]
        lines = [row.format(split="valid" if one["flag"] else "Train", **one) for one in cells]
        box.write("labels.csv", "\n".join([head, *lines]))

    write("file,label,split", "{id}.png,{label},{split}")
    train(box, "--labels labels.csv --epochs 1")
    write(head, row)
    assert "finished already" in train(box, "--labels labels.csv --epochs 1").err
    write("a,b,label", "{n},{id},{label}")
    assert "columns 1 and 2 could both name" in train(box, "--labels labels.csv", status=2).err


def test_scores_by_class_and_the_matrix_are_scikit_learns(box):
    from sklearn import metrics

    write_colours(box.folder / "photos/train", 8)
    write_colours(box.folder / "photos/val", 5, names=("green", "red"), seed=1)
    (box.folder / "photos/train/blue").rename(box.folder / "photos/train/=blue, 1")
    for number in range(3):
        shutil.copy(
            box.folder / "photos/val/red/00.jpg", box.folder / f"photos/val/green/x{number}.jpg"
        )
    job = train(box, f"{TWO} --epochs 8")
    found = box.json("train images --cpu --predict photos/val --json --out out")["predictions"]
    truth, guesses = [one["path"].split("/")[2] for one in found], [one["label"] for one in found]
    classes, saved = box.lines("out/classes.txt"), read_json(box, "out/metrics.json")
    with (box.folder / "out/confusion.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header[1:] == [row[0] for row in rows] == ["'=blue, 1", "green", "red"]
    expected = metrics.confusion_matrix(truth, guesses, labels=classes)
    assert [list(map(int, row[1:])) for row in rows] == expected.tolist()
    scores = metrics.precision_recall_fscore_support(
        truth, guesses, labels=classes, zero_division=0
    )
    for key, theirs in zip(("precision", "recall", "f1", "images"), scores, strict=True):
        assert [one[key] or 0 for one in saved["classes"]] == pytest.approx(theirs)
    assert saved["classes"][0]["recall"] is None
    assert saved["val_balanced_accuracy"] == pytest.approx(scores[1][1:].mean())
    assert re.search(r"the weakest classes are \w+ \(\d of \d right\)", job.err)


def test_class_weights_move_the_decision_and_do_not_depend_on_the_ranks(box):
    # The images are all alike, so a model can only learn how often each class comes.
    for name, count in {"train/common": 9, "train/rare": 3, "val/rare": 1}.items():
        for number in range(count):
            save(photo(16, 16), box.folder / f"photos/{name}/{number}.png")
    options = (
        "--epochs 40 --augment none --optimizer sgd --lr 0.002 --batch-norm freeze --head-lr 0.3"
    )

    def chance_of_rare(out, more):
        train(box, f"{options} {more}", out)
        return math.exp(-read_json(box, f"{out}/metrics.json")["val_loss"])

    assert chance_of_rare("plain", "") == pytest.approx(0.25, abs=0.04)
    assert chance_of_rare("even", f"{TWO} --class-weights balanced") == pytest.approx(0.5, abs=0.04)
    assert chance_of_rare("named", "--class-weights rare=9 --accumulate 5") == pytest.approx(
        0.75, abs=0.04
    )
    assert "did you mean rare?" in train(box, "--class-weights rore=2", status=2).err
    assert (
        "--class-weights was none"
        in train(box, f"{options} --class-weights balanced", "plain", 2).err
    )


def test_patience_stops_and_keeps_the_best_epoch_also_when_run_again(box):
    write_colours(box.folder / "photos", 12)
    job = train(box, f"{TWO} --epochs 50 --patience 2")
    *lines, kept = job.out.splitlines()
    accuracies = [float(re.search(r"val_accuracy=(\S+)", line)[1]) for line in lines]
    best = accuracies.index(max(accuracies)) + 1
    assert len(lines) == best + 2 < 50
    assert f"has not improved since epoch {best}" in job.err
    assert kept.startswith(f"kept_epoch={best} ")
    assert kept.split(maxsplit=1)[1] in lines[best - 1]
    saved, model = read_json(box, "out/metrics.json"), model_bytes(box, "out")
    assert saved["epoch"] == best
    # It validates the model that is in the folder, so this also shows which one that is.
    assert "finished already" in train(box, f"{TWO} --epochs 50 --patience 2").err
    assert (read_json(box, "out/metrics.json"), model_bytes(box, "out")) == (saved, model)
    assert train(box, "--epochs 50 --patience 3").out.startswith(f"epoch={best + 3} ")
    # It goes on keeping the best without --patience, and also with fewer epochs than were planned.
    assert train(box, f"--epochs {best + 20}").out.splitlines()[-1].startswith("kept_epoch=")
    assert "--keep was best, and is now last" in train(box, "--keep last", status=2).err
    (box.folder / "out/model.safetensors").unlink()
    assert "model.safetensors is gone" in train(box, "--epochs 50", status=2).err
    train(box, f"{TWO} --epochs 50 --patience 2 --keep last", "last")
    assert read_json(box, "last/metrics.json")["epoch"] == best + 2


def test_a_search_scores_the_epoch_that_is_kept(box):
    write_colours(box.folder / "photos", 12)
    command = "inspan train images photos --model cnn --size 16 --epochs 50 --patience 2"
    job = box.run(f"tune --cpu -n 1 --json --minimize val_loss -- {command} --seed int(0,1)")
    best = json.loads(job.out)["best"]
    saved = read_json(box, f"{best['folder']}/metrics.json")
    assert best["value"] == pytest.approx(saved["val_loss"], rel=1e-5)
    assert "warning" not in job.err


def test_a_finished_run_takes_more_epochs_but_not_fewer_than_it_has_had(box):
    write_colours(box.folder / "photos", 12)
    train(box, "--epochs 2")
    before = read_json(box, "out/metrics.json")["train_loss"]
    job = train(box, "--epochs 8")
    assert re.findall(r"^epoch=(\d)", job.out, re.MULTILINE) == list("345678")
    assert "--epochs was 2; from here on" in job.err
    assert read_json(box, "out/metrics.json")["train_loss"] < before / 2
    assert "has reached epoch 8" in train(box, "--epochs 4", status=2).err
