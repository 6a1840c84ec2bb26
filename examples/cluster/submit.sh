#!/bin/sh
# Usage: sh submit.sh DATA_FOLDER RESULTS_FOLDER [FLAG...]
# Gives the task up to three jobs of eight hours. Add --dry-run to see the job's script.
set -e
data=$1 results=$2
shift 2
exec codeflower submit --time 8h --max-jobs 3 --cpus 4 --memory 8G --isolate-network \
  --input "$data" --output "$results" --prompt "$(dirname "$0")/task.md" "$@"
