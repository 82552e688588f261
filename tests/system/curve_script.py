"""A training script for searches that pause: its loss falls towards a floor that x and y set.

It saves a checkpoint with each epoch, and notes each epoch that it trains in the file "trained".
"""

import argparse
import json
import os
import pathlib
import signal
import sys
import time

parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0.3)
parser.add_argument("--y", type=float, default=0.6)
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--seconds", type=float, default=0.015)
parser.add_argument("--habit", default="", help="see below")
parser.add_argument("--padding", type=int, default=0)
args = parser.parse_args()

folder = pathlib.Path(os.environ["INSPAN_TRIAL_DIR"])
checkpoint = folder / "checkpoint.json"
done = json.loads(checkpoint.read_text())["epoch"] if checkpoint.exists() else 0
if args.habit == "forgets":
    done = 0
if args.habit == "evaluates-first":
    print(f"epoch=0 loss={(args.x - 0.3) ** 2 + (args.y - 0.6) ** 2 + 1 / max(done, 0.5)}")
if done > 0 and os.environ.get("CANNOT_LOAD"):
    sys.exit("RuntimeError: weights only")
if args.habit == "runs-on":
    asked = []
    signal.signal(signal.SIGTERM, lambda *_: asked.append(epoch))


def save(epoch):
    if args.habit == "saves-slowly":
        with checkpoint.open("w") as file:
            time.sleep(args.seconds)
            file.write(json.dumps({"epoch": epoch}))
    elif args.habit != "saves-even" or epoch % 2 == 0:
        (folder / "new").write_text(json.dumps({"epoch": epoch}) + " " * args.padding)
        (folder / "new").replace(checkpoint)


for epoch in range(done + 1, args.epochs + 1):
    time.sleep(args.seconds)
    if done > 0 and epoch == done + 2 and os.environ.get("PAUSE"):
        pathlib.Path("paused").write_text(os.environ["INSPAN_TRIAL"])
        time.sleep(600)
    loss = (args.x - 0.3) ** 2 + (args.y - 0.6) ** 2 + 1 / epoch
    with pathlib.Path("trained").open("a") as log:
        print(os.environ["INSPAN_TRIAL"], epoch, file=log)
    print(f"loss={loss}" if args.habit == "no-steps" else f"epoch={epoch} loss={loss}", flush=True)
    save(epoch)
    if args.habit == "runs-on" and asked and epoch >= asked[0] + 2:
        sys.exit(0)
