#!/bin/sh
# One task for each species, with your own agent and credential. Run it from the top of the checkout, after `npm ci`.
#   examples/batch/run.sh --dry-run           checks every row, and shows the first prompt
#   examples/batch/run.sh --first 1           a pilot, and what the rest would cost
#   examples/batch/run.sh --jobs 2            the rest, here
#   examples/batch/run.sh --slurm --time 1h   or as a job array
exec codeflower batch examples/batch/species.csv --prompt examples/batch/task.md \
  --input node_modules/vega-datasets/data/penguins.json --output 'demo-results/batch/{{species}}' \
  --isolate-network --max-total-cost 10 "$@"
