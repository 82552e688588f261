"""An Optuna script, which knows nothing of Inspan."""

import optuna
from classifier import fit


def objective(trial: optuna.Trial) -> float:
    lr = trial.suggest_float("lr", 1e-4, 1e-1, log=True)
    batch_size = trial.suggest_categorical("batch_size", [32, 64, 128])
    for epoch, accuracy in enumerate(fit(lr, batch_size, epochs=5)):
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return accuracy


if __name__ == "__main__":
    study = optuna.create_study(
        study_name="digits", storage="sqlite:///digits.db", direction="maximize"
    )
    study.optimize(objective, n_trials=12)
