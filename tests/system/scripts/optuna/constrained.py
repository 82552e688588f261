"""A constraint, as Optuna 4 takes it."""

import optuna


def objective(trial):
    x = trial.suggest_float("x", 0, 1)
    trial.set_user_attr("constraint", (0.5 - x,))
    return x


sampler = optuna.samplers.NSGAIISampler(constraints_func=lambda t: t.user_attrs["constraint"])
study = optuna.create_study(sampler=sampler)
for x in (0.1, 0.7, 0.9):
    study.enqueue_trial({"x": x})
study.optimize(objective, n_trials=3)
print("trials:", len(study.trials))
print("best:", study.best_params, study.best_value)
