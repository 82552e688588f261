"""Written for mpirun or torchrun: rank 0 has the study, and the others follow its trials."""

import contextlib
import os

import optuna
import torch
import torch.distributed as dist

TRIALS = 2


def objective(single_trial):
    trial = optuna.integration.TorchDistributedTrial(single_trial)
    total = torch.tensor(float(trial.suggest_int("x", 1, 9)))
    dist.all_reduce(total)
    trial.report(total.item(), 0)
    if trial.should_prune():
        raise optuna.TrialPruned()
    return total.item() / trial.params["x"]


if __name__ == "__main__":
    os.environ["WORLD_SIZE"] = str(os.environ.get("OMPI_COMM_WORLD_SIZE"))
    os.environ["RANK"] = str(os.environ.get("OMPI_COMM_WORLD_RANK"))
    os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"] = "127.0.0.1", "20000"
    dist.init_process_group("gloo")
    if dist.get_rank() == 0:
        study = optuna.create_study(direction="maximize")
        study.optimize(objective, n_trials=TRIALS)
        print("trials:", len(study.trials))
        print("best:", "ranks", study.best_value)
    else:
        for _ in range(TRIALS):
            with contextlib.suppress(optuna.TrialPruned):
                objective(None)
