"""XGBoost's pruning callback, with a partial and a matrix that is made once."""

import functools

import optuna
import xgboost as xgb
from optuna_integration import XGBoostPruningCallback
from sklearn.datasets import load_breast_cancer


def objective(trial, train, valid):
    params = {"objective": "binary:logistic", "eta": trial.suggest_float("eta", 1e-6, 1, log=True)}
    history = {}
    xgb.train(
        params,
        train,
        8,
        evals=[(valid, "validation")],
        evals_result=history,
        callbacks=[XGBoostPruningCallback(trial, "validation-logloss")],
    )
    return history["validation"]["logloss"][-1]


def main():
    features, target = load_breast_cancer(return_X_y=True)
    train, valid = (xgb.DMatrix(features[start::2], target[start::2]) for start in (0, 1))
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(upper=0.5, n_warmup_steps=3))
    for eta in (0.5, 1e-6):
        study.enqueue_trial({"eta": eta})
    study.optimize(functools.partial(objective, train=train, valid=valid), n_trials=2)
    print("trials:", len(study.trials), *sorted(trial.state.name for trial in study.trials))
    print("best:", study.best_params, study.best_value)


main()
