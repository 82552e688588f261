"""The metric comes from the real libraries that scripts log it to."""

import json

import pytest

from frameworks import use_loggers

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]

# What is printed has too few digits to tell trials apart.
SCRIPT = """
import os, sys
x = float(sys.argv[2])
{set_up}
for epoch in range(4):
    loss, step = x / 3000 + 1 / (epoch + 1), 10 * (epoch + 1)
    print(f"epoch {{epoch}} val_loss={{loss:.2f}}")
    {log}
{close}
"""
WANDB = "import wandb; run = wandb.init(project='p', mode='{}')"
WRITER = "from {} import SummaryWriter; w = SummaryWriter()"
MLFLOW = "import mlflow; mlflow.set_tracking_uri('mlruns')"
BY_STEP, BY_COUNT = [10, 20, 30, 40], [0, 1, 2, 3]

LIGHTNING = """
import sys
import {package} as L
import torch

class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch, index):
        loss = self.layer(batch).sum()
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, index):
        loss = float(sys.argv[2]) / 3000 + 1 / (self.current_epoch + 1)
        self.log("val_loss", -1.0 if self.trainer.sanity_checking else loss, prog_bar=True)

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

data = torch.utils.data.DataLoader(torch.ones(10, 1))
trainer = L.Trainer(max_epochs=4, accelerator="cpu", enable_checkpointing=False, {options})
trainer.fit(model := Model(), data, data)
trainer.test(model, data)
"""


def search(box, options="-n 1 --try x=1"):
    run = box.run(f"tune {options} --minimize val_loss --json f.py --x uniform(0,9000)")
    return run, json.loads(run.out)["trials"]


def assert_whole_curve(box, steps, precision=1e-15):
    [trial] = box.json("study export --format json")["trials"]
    losses = [1 / 3000 + 1 / (epoch + 1) for epoch in range(4)]
    assert [step for step, _ in trial["curve"]] == steps
    assert [value for _, value in trial["curve"]] == pytest.approx(losses, rel=precision)
    assert trial["value"] == pytest.approx(losses[-1], rel=precision)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("set_up", "log", "close", "steps", "source", "own_files"),
    [
        (
            WANDB.format("offline"),
            "wandb.log({'val/loss': loss}, step=step)",
            "",
            BY_STEP,
            "wandb",
            "wandb/offline-*/*.wandb",
        ),
        (
            WANDB.format("offline"),
            "run.log({'val': {'loss': loss}})",
            "run.finish()",
            BY_COUNT,
            "wandb",
            "wandb/offline-*/*.wandb",
        ),
        (WANDB.format("disabled"), "wandb.log({'val_loss': loss})", "", BY_COUNT, "wandb", "f.py"),
        (
            WRITER.format("torch.utils.tensorboard"),
            "w.add_scalar('Loss/val', loss, step)",
            "w.close()",
            BY_STEP,
            "TensorBoard",
            "runs/*/events*",
        ),
        (
            WRITER.format("tensorboardX"),
            "w.add_scalars('val', {'loss': loss}, global_step=step)",
            "w.close()",
            BY_STEP,
            "TensorBoard",
            "runs/**/events*",
        ),
        (
            "from tensorboard.summary import Writer; w = Writer('tb')",
            "w.add_scalar('val_loss', loss, step)",
            "w.close()",
            BY_STEP,
            "TensorBoard",
            "tb/events*",
        ),
        (
            MLFLOW,
            "mlflow.log_metric('val_loss', loss, step=step)",
            "",
            BY_STEP,
            "MLflow",
            "mlruns/*/*/metrics/val_loss",
        ),
        (
            MLFLOW,
            "mlflow.log_metrics({'val_loss': loss, 'lr': 1})",
            "",
            BY_COUNT,
            "MLflow",
            "mlruns/*/*/metrics/val_loss",
        ),
        (
            "from ray import tune",
            "tune.report({'val_loss': loss})",
            "",
            BY_COUNT,
            "tune.report",
            "f.py",
        ),
    ],
)
def test_a_logger_gives_the_metric_in_full_with_its_steps(
    box, set_up, log, close, steps, source, own_files
):
    use_loggers(box)
    box.write("f.py", SCRIPT.format(set_up=set_up, log=log, close=close))
    run, _ = search(box)
    [said] = [line for line in run.err.splitlines() if "is read from" in line]
    assert source in said
    assert_whole_curve(box, steps)
    assert list(box.folder.glob(own_files))

    _, trials = search(
        box,
        "--new -n 7 --parallel 1 --prune median "
        + " ".join(f"--try x={x}" for x in (1, 2, 3, 4, 5, 6, 9000)),
    )
    assert trials[-1]["state"] == "PRUNED"


@pytest.mark.parametrize(
    ("package", "options"),
    [
        ("lightning", "logger=False, enable_progress_bar=False"),
        pytest.param("pytorch_lightning", "log_every_n_steps=3", marks=pytest.mark.slow),
        pytest.param("lightning", "devices=2, strategy='ddp'", marks=pytest.mark.slow),
    ],
)
def test_lightning_gives_the_metric_with_any_logger_and_bar(box, package, options):
    box.write("f.py", LIGHTNING.format(package=package, options=options))
    run, _ = search(box, f"-n 1 --try x=1 {'-g 2' if 'ddp' in options else ''}")
    assert "Lightning" in run.err
    assert_whole_curve(box, [5, 10, 15, 20] if "ddp" in options else BY_STEP, precision=1e-6)


@pytest.mark.slow
def test_inspan_report_comes_first_and_a_study_keeps_its_source(box):
    use_loggers(box)

    def value_with(log, options):
        box.write("f.py", SCRIPT.format(set_up=WRITER.format("tensorboardX"), log=log, close=""))
        return search(box, options)[1][-1]["value"]

    logged = "w.add_scalar('val_loss', 100, step)"
    reported = f"{logged}; import inspan; inspan.report(val_loss=200)"
    assert value_with("pass", "-n 1 --study printed") < 4
    assert value_with(reported, "-n 2 --study printed --resume") < 4
    assert value_with(logged, "-n 1 --study logged") == 100
    assert value_with(reported, "-n 1 --study reported") == 200


@pytest.mark.slow
def test_writers_are_told_apart_and_a_logged_training_loss_is_named(box):
    use_loggers(box)

    def run(writers, log, metric, status=0):
        set_up = f"from tensorboardX import SummaryWriter as W; a, b = {writers}"
        box.write("f.py", SCRIPT.format(set_up=set_up, log=log, close=""))
        return box.run(f"tune --new -n 1 --minimize {metric} f.py --x int(1,9)", status=status)

    both = "b.add_scalar('loss', 8, step); a.add_scalar('loss', 3, step)"
    assert "val_loss=8" in run("W('exp_train'), W('exp_val')", both, "val_loss").out
    assert "both log it" in run("W('one'), W('two')", both, "loss", status=1).err
    alone = run("W('test'), 0", "a.add_scalar('loss', 3, step)", "loss")
    assert "use --minimize val_loss" in alone.out


def test_a_script_without_a_logger_loads_nothing_for_them(box):
    modules = "[m for m in sys.modules if m.split('.')[0] in ('inspan', 'json', 'inspect')]"
    box.write("f.py", f"import sys; print('val_loss:', len({modules}))")
    assert search(box)[1][0]["value"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["", "hydra.run.dir=mine/${x}"])
def test_each_hydra_trial_has_its_own_folder_unless_the_user_chose_one(box, chosen):
    use_loggers(box)
    box.write("config.yaml", "x: 0")
    script = """
        import pathlib, time
        import hydra
        from hydra.core.hydra_config import HydraConfig

        @hydra.main(config_path=".", config_name="config", version_base=None)
        def main(config):
            model = pathlib.Path(HydraConfig.get().runtime.output_dir, "model")
            model.write_text(str(config.x))
            time.sleep(1)
            print("loss:", model.read_text())

        main()
    """
    box.write("f.py", script)
    result = box.json(f"tune --sampler grid --minimize loss --json f.py x=int(1,4) {chosen}")
    assert result["warnings"] == []
    for trial in result["trials"]:
        folder = f"mine/{trial['params']['x']}" if chosen else trial["folder"]
        assert box.lines(f"{folder}/model") == [str(trial["params"]["x"])]
        assert trial["value"] == trial["params"]["x"]
