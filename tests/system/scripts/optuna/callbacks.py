"""A callback that stops the study, exceptions that are caught, and a sampler with a seed."""

import optuna


class Diverged(ArithmeticError):  # noqa: N818
    def __init__(self, x, step):
        super().__init__(f"{x} diverged at step {step}")


class StopAfter:
    def __init__(self, successes):
        self.left = successes

    def __call__(self, study, trial):
        self.left -= trial.state == optuna.trial.TrialState.COMPLETE
        if self.left == 0:
            study.stop()


def objective(trial):
    x = trial.suggest_float("x", -1, 1)
    if trial.number % 2:
        raise Diverged(x, 3)
    trial.set_user_attr("double", 2 * x)
    return x * x


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=10))
study.optimize(objective, n_trials=1000, catch=(ArithmeticError,), callbacks=[StopAfter(4)])
assert study.best_trial.user_attrs["double"] == 2 * study.best_params["x"]
print("trials:", len(study.trials))
print("best:", study.best_params, study.best_value)
