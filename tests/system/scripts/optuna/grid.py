"""A grid that ends by itself, a bound method, and choices that are objects."""

import math

import optuna


class Experiment:
    offset = 0.3

    def score(self, trial):
        x = trial.suggest_float("x", -2, 2)
        shape = trial.suggest_categorical("shape", [(1, 2), (3, 4)])
        wave = trial.suggest_categorical("wave", [math.sin, math.cos])
        return wave(x - self.offset) * sum(shape)


space = {"x": [-1, 0, 1], "shape": [(1, 2), (3, 4)], "wave": [math.sin, math.cos]}
study = optuna.create_study(sampler=optuna.samplers.GridSampler(space))
study.optimize(Experiment().score)
print("trials:", len(study.trials))
print("best:", study.best_params, study.best_value)
