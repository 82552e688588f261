#!/bin/bash
# One DDP job over two nodes. From the checkout:
#
#   sbatch --gpus-per-node=2 examples/slurm/train.sbatch examples/digits/train.py --lr 1e-2
#
# Slurm starts one `inspan run` a node. Each finds the others from Slurm's variables, and starts a
# rank on every GPU that Slurm gave it, or on every core where there is no NVIDIA driver.

#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2

# Some versions of srun do not inherit --cpus-per-task.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  inspan run --nproc-per-node auto --stall-timeout 15m "$@"
