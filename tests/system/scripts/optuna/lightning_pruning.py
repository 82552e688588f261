"""Lightning's pruning callback, in one process or under either kind of DDP."""

import sys

import lightning.pytorch as pl
import optuna
import torch
from optuna.integration import PyTorchLightningPruningCallback


class Regression(pl.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.lr, self.layer = lr, torch.nn.Linear(4, 1)
        torch.nn.init.zeros_(self.layer.weight)
        torch.nn.init.zeros_(self.layer.bias)

    def training_step(self, batch, _):
        return (self.layer(batch) - batch.sum(1, keepdim=True)).pow(2).mean()

    def validation_step(self, batch, index):
        self.log("val_loss", self.training_step(batch, index), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


def objective(trial):
    strategy = sys.argv[1] if len(sys.argv) > 1 else "auto"
    callback = PyTorchLightningPruningCallback(trial, monitor="val_loss")
    trainer = pl.Trainer(
        max_epochs=3,
        accelerator="cpu",
        devices=1 if strategy == "auto" else 2,
        strategy=strategy,
        callbacks=[callback],
        logger=False,
        enable_checkpointing=False,
    )
    loader = torch.utils.data.DataLoader(torch.eye(4).repeat(4, 1), batch_size=4)
    trainer.fit(Regression(trial.suggest_float("lr", 1e-4, 1, log=True)), loader, loader)
    callback.check_pruned()
    return trainer.callback_metrics["val_loss"].item()


if __name__ == "__main__":
    pruner = optuna.pruners.ThresholdPruner(upper=0.9)
    study = optuna.create_study(
        study_name="ddp", storage="sqlite:///own.db", pruner=pruner, load_if_exists=True
    )
    study.enqueue_trial({"lr": 0.2})
    study.enqueue_trial({"lr": 1e-4})
    study.optimize(objective, n_trials=2)
    print("trials:", len(study.trials), *sorted(trial.state.name for trial in study.trials))
    print("best:", study.best_params, study.best_value)
