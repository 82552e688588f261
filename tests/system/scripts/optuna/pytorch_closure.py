"""Arguments, data that main() loads, a lambda, and the default pruner."""

import argparse

import optuna
import torch
from optuna.trial import TrialState
from sklearn.datasets import load_digits
from torch import nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def objective(trial, loader, held_out, epochs):
    width = trial.suggest_int("width", 8, 64)
    model = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10)).to(DEVICE)
    kind = getattr(torch.optim, trial.suggest_categorical("optimizer", ["Adam", "SGD"]))
    optimizer = kind(model.parameters(), lr=trial.suggest_float("lr", 1e-5, 1e-1, log=True))
    for epoch in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images.to(DEVICE)), labels.to(DEVICE)).backward()
            optimizer.step()
        accuracy = (model(held_out[0].to(DEVICE)).argmax(1).cpu() == held_out[1]).float().mean()
        trial.report(accuracy, epoch)
        if trial.should_prune():
            raise optuna.exceptions.TrialPruned()
    return accuracy


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)
    images, labels = map(torch.tensor, load_digits(return_X_y=True))
    images = (images / (images.T @ images).max().sqrt() * 40).float()
    data = torch.utils.data.TensorDataset(images[:1200], labels[:1200])
    loader = torch.utils.data.DataLoader(data, batch_size=200, shuffle=True, num_workers=1)
    held_out = images[1200:], labels[1200:]

    study = optuna.create_study(direction="maximize")
    study.optimize(lambda trial: objective(trial, loader, held_out, args.epochs), n_trials=10)
    print("trials:", len(study.get_trials(states=[TrialState.PRUNED, TrialState.COMPLETE])))
    print("best:", study.best_params, study.best_value)


if __name__ == "__main__":
    main()
