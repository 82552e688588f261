"""A second search that starts from the first one's result, and Optuna's plots."""

import optuna
from optuna import visualization

coarse = optuna.create_study(study_name="coarse")
coarse.optimize(lambda t: abs(t.suggest_int("x", 0, 9) - 4.3) + t.suggest_float("y", 0, 1), 6)
centre = coarse.best_params["x"]


def fine_objective(trial):
    x = trial.suggest_float("x", centre - 1, centre + 1)
    for step in range(3):
        trial.report(abs(x - 4.3) + 1 / (step + 1), step)
    return abs(x - 4.3)


fine = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
fine.optimize(fine_objective, n_trials=4, show_progress_bar=True, gc_after_trial=True)
assert abs(fine.best_params["x"] - centre) <= 1
figures = [
    visualization.plot_optimization_history(coarse),
    visualization.plot_param_importances(coarse),
    visualization.plot_timeline(coarse),
    visualization.plot_intermediate_values(fine),
]
assert all(figure.data for figure in figures)
print("trials:", len(coarse.trials) + len(fine.trials))
print("best:", fine.best_params, fine.best_value)
