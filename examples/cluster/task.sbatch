#!/bin/bash
# Usage, from this folder: sbatch task.sbatch DATA_FOLDER RESULTS_FOLDER
#SBATCH --job-name=codeflower
#SBATCH --time=8:00:00
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
# module load apptainer

# With exec, Slurm's signals reach codeflower, which then has time to write its report.
exec codeflower task --isolate-network --input "$1" --output "$2" --prompt task.md
