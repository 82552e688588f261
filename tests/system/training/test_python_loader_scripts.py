"""inspan.ImageLoader in whole scripts: launchers, frameworks, signals and forks."""

import json
import os
import re
import signal
from pathlib import Path

import psutil
import pytest

from pictures import photo, save, write_colours
from support import wait_until

pytestmark = pytest.mark.peer

TWO = "run --cpu --nproc-per-node 2"
START = """
import glob, json, os, sys, inspan, torch
numbered = [(file, n) for n, file in enumerate(sorted(glob.glob("photos/*/*")))]
def tell(**facts):
    os.write(1, (json.dumps(facts) + "\\n").encode())
"""


@pytest.fixture(autouse=True)
def photos(box):
    return write_colours(box.folder / "photos", 7)


def told(job, key):
    lines = map(json.loads, re.findall(r"\{.*\}", job.out))
    return [facts[key] for facts in lines if key in facts]


def seen(job, key):
    return sorted(number for numbers in told(job, key) for number in numbers)


def test_lightning_shards_reshuffles_and_resumes_within_an_epoch(box):
    code = """
import lightning as L
from lightning.pytorch.callbacks import ModelCheckpoint

class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 21)

    def training_step(self, batch, index):
        tell(**{f"epoch {self.current_epoch}": batch[1].tolist()})
        return torch.nn.functional.cross_entropy(self.layer(batch[0].mean((2, 3))), batch[1])

    def validation_step(self, batch, index):
        if not self.trainer.sanity_checking:
            tell(validated=batch[1].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

# Before Lightning has started the other rank.
training = inspan.ImageLoader(numbered[:20], 2, 8)
validation = inspan.ImageLoader(numbered, 5, 8, "none")
saving = ModelCheckpoint("saved", "{step}", every_n_train_steps=7, save_top_k=-1)
trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, logger=False,
                    callbacks=[saving], enable_progress_bar=False)
trainer.fit(Model(), training, validation, ckpt_path=sys.argv[1] or None)
"""
    box.write("train.py", START + code)
    job = box.spawn(["python", "train.py", ""]).wait()
    assert seen(job, "epoch 0") == seen(job, "epoch 1") == list(range(20))
    assert sorted(told(job, "epoch 0")) != sorted(told(job, "epoch 1"))
    assert seen(job, "validated") == sorted([*range(21)] * 2)
    resumed = box.run(f"{TWO} train.py saved/step=7.ckpt")
    assert len(told(resumed, "epoch 1")) == 2 * 3
    assert all(batch in told(job, "epoch 1")[2:] for batch in told(resumed, "epoch 1"))
    assert len(set(seen(resumed, "epoch 1"))) == 12


def test_accelerate_prepares_it_and_gathers_each_sample_once(box):
    code = """
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
model = torch.nn.Linear(3, 21)
model, optimizer, training, validation = accelerator.prepare(
    model,
    torch.optim.SGD(model.parameters(), 0.1),
    inspan.ImageLoader(numbered, 4, 8, device=accelerator.device),
    inspan.ImageLoader(numbered, 5, 8, "none", device=accelerator.device),
)
for images, labels in training:
    accelerator.backward(torch.nn.functional.cross_entropy(model(images.mean((2, 3))), labels))
    optimizer.step()
    tell(trained=labels.tolist())
for images, labels in validation:
    gathered = accelerator.gather_for_metrics(labels.tolist())
    if accelerator.is_main_process:
        tell(validated=gathered)
accelerator.wait_for_everyone()
os._exit(0)
"""
    box.write("train.py", START + code)
    job = box.run(f"{TWO} train.py")
    assert (len(seen(job, "trained")), len(set(seen(job, "trained")))) == (22, 21)
    assert seen(job, "validated") == list(range(21))


def test_forks_in_mid_epoch_load_on_their_own_and_scripts_end_with_work_under_way(box):
    code = """
loader = inspan.ImageLoader(numbered, 2, 512, threads=4, prefetch=8, cache="100M")
batches = iter(loader)
next(batches)
for _ in range(10):
    if os.fork() == 0:
        tell(rest=[n for _, labels in batches for n in labels.tolist()])
        next(iter(loader))
        sys.exit()
    assert os.wait()[1] == 0
tell(rest=[n for _, labels in batches for n in labels.tolist()])
next(iter(loader))
"""
    box.write("train.py", START + code)
    rests = told(box.spawn(["python", "train.py"]).wait(), "rest")
    assert rests == [rests[0]] * 11
    assert len(set(rests[0])) == 19


def test_warm_trials_use_it(box):
    code = """
loader = inspan.ImageLoader("photos", int(sys.argv[1]), 8)
print(f"batches={len(list(loader))}")
"""
    box.write("train.py", START + code)
    search = "tune --cpu --warm --sampler grid --minimize batches --json -- python train.py"
    job = box.run(f"{search} choice(1,7,21)")
    assert sorted(trial["value"] for trial in json.loads(job.out)["trials"]) == [1, 3, 21]
    assert "warning" not in job.err


def test_threads_fill_batches_while_python_holds_the_gil(box):
    code = """
import ctypes
loader = inspan.ImageLoader(numbered, 2, 8, "none", prefetch=20, threads=1)
open(numbered[-1][0], "w").close()
batches = iter(loader)
next(batches)
# A call through PyDLL keeps the GIL, until the test has seen that the threads have gone idle.
os.write(1, b"holding\\n")
ctypes.PyDLL(None).read(os.open("go", os.O_RDONLY), ctypes.create_string_buffer(1), 1)
tell(skipped=list(loader.skipped))
"""
    for file in box.folder.glob("photos/*/*"):
        save(photo(1500, 1500, grain=0), file, format="JPEG")
    os.mkfifo(box.folder / "go")
    with (box.folder / "go").open("r+b", buffering=0) as go:
        box.write("train.py", START + code)
        job = box.spawn(["python", "train.py"])
        job.says("holding")
        tasks = [
            f"/proc/{job.pid}/task/{thread.id}" for thread in psutil.Process(job.pid).threads()
        ]
        [task] = [
            task for task in map(Path, tasks) if (task / "comm").read_text() == "inspan-loader\n"
        ]
        wait_until(lambda: ") S " in (task / "stat").read_text())
        assert "/dev/shm" not in Path(f"/proc/{job.pid}/maps").read_text()
        go.write(b"!")
        assert len(told(job.wait(), "skipped")[0]) == 1


def test_ctrl_c_ends_a_script_whose_thread_is_stuck_on_storage(box):
    source = """
        #include <fcntl.h>
        #include <string.h>
        #include <unistd.h>
        int open(const char* path, int flags, ...) {
          if (strstr(path, "red/03")) for (write(1, "stuck\\n", 6);;) pause();
          return openat(AT_FDCWD, path, flags, 0666);
        }
    """
    box.spawn(["gcc", "-shared", "-fPIC", "-o", "stuck.so", box.write("stuck.c", source)]).wait()
    box.write("train.py", START + "list(inspan.ImageLoader('photos', 4, 8, threads=2))")
    job = box.spawn(["python", "train.py"], env={"LD_PRELOAD": "./stuck.so"})
    job.says("stuck")
    job.signal(signal.SIGINT)
    assert job.wait(-signal.SIGINT).err.endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize(
    ("loader", "is_named"),
    [
        (
            "DataLoader(ImageFolder('photos', slow), 7, num_workers=1, persistent_workers=True)",
            True,
        ),
        ("inspan.ImageLoader(numbered * 50, 8, 1500, threads=1)", False),
    ],
    ids=["torchvision", "inspan"],
)
def test_why_names_it_to_a_script_that_does_not_use_it(box, loader, is_named):
    code = f"""
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import Compose, Resize, ToTensor
slow = Compose([Resize((1500, 1500)), Resize((8, 8)), ToTensor()])
loader = {loader}
while True:
    for batch in loader:
        print("step", flush=True)
"""
    box.write("train.py", START + code)
    job = box.spawn(["python", "train.py"], env={"OMP_NUM_THREADS": "1"})
    job.says("step")

    def advice():
        findings = box.json(f"why --pid {job.pid} --seconds 2 --json")["findings"]
        return [finding["advice"] for finding in findings if finding["kind"] == "loader-cpu"]

    assert ("inspan.ImageLoader" in wait_until(advice)[0]) == is_named
