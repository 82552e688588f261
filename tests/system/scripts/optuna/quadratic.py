"""The first page of Optuna's manual: no guard, and no storage."""

import optuna


def objective(trial):
    x = trial.suggest_float("x", -10, 10)
    y = trial.suggest_categorical("y", [-1, 0, 1])
    return (x - 2) ** 2 + y


study = optuna.create_study()
study.optimize(objective, n_trials=12, timeout=600)
print("trials:", len(study.trials))
print("best:", study.best_params, study.best_value)
