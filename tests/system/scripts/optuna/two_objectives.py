"""Two objectives, and the sampler that Optuna picks for them."""

import optuna


def objective(trial):
    x, y = trial.suggest_float("x", 0, 5), trial.suggest_float("y", 0, 3)
    return 4 * x**2 + 4 * y**2, -((x - 5) ** 2) - (y - 5) ** 2


if __name__ == "__main__":
    study = optuna.create_study(directions=["minimize", "maximize"])
    study.optimize(objective, n_trials=10)
    print("trials:", len(study.trials))
    print("best:", [trial.values for trial in study.best_trials])
