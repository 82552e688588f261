"""A callable object that holds the data, and a space with branches."""

import optuna
from sklearn import datasets, ensemble, model_selection, svm


class Objective:
    def __init__(self, data):
        self.data = data

    def __call__(self, trial):
        if trial.suggest_categorical("classifier", ["svc", "forest"]) == "svc":
            model = svm.SVC(C=trial.suggest_float("c", 1e-3, 1e3, log=True))
        else:
            depth = trial.suggest_int("depth", 2, 32, log=True)
            model = ensemble.RandomForestClassifier(5, max_depth=depth)
        return model_selection.cross_val_score(model, self.data.data, self.data.target, cv=3).mean()


if __name__ == "__main__":
    study = optuna.create_study(direction="maximize")
    study.optimize(Objective(datasets.load_iris()), n_trials=8)
    print("trials:", len(study.trials_dataframe()))
    print("best:", study.best_trial.params, study.best_value)
