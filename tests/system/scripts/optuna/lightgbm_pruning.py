"""LightGBM's pruning callback, which reads trial.study, after the script has used OpenMP."""

import lightgbm as lgb
import optuna
from sklearn.datasets import load_breast_cancer

features, target = load_breast_cancer(return_X_y=True)
BASE = {"objective": "binary", "metric": "auc", "verbosity": -1}
baseline = lgb.train(BASE, lgb.Dataset(features, target), 3)


def objective(trial):
    params = BASE | {"min_child_samples": trial.suggest_int("min_child_samples", 5, 400)}
    model = lgb.train(
        params,
        lgb.Dataset(features[:400], target[:400]),
        10,
        valid_sets=[lgb.Dataset(features[400:], target[400:])],
        callbacks=[optuna.integration.LightGBMPruningCallback(trial, "auc")],
    )
    trial.set_user_attr("model", model)
    return model.best_score["valid_0"]["auc"]


if __name__ == "__main__":
    study = optuna.create_study(
        pruner=optuna.pruners.ThresholdPruner(lower=0.6), direction="maximize"
    )
    for size in (20, 400):
        study.enqueue_trial({"min_child_samples": size})
    study.optimize(objective, n_trials=2)
    assert study.best_trial.user_attrs["model"].predict(features).shape == target.shape
    print("trials:", len(study.trials), *sorted(trial.state.name for trial in study.trials))
    print("best:", study.best_params, study.best_value)
