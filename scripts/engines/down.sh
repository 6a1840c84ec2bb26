#!/usr/bin/env bash
# Stops the daemons that up.sh started. Their files stay in $ENG_DIR.
set -euo pipefail
"$(dirname "$0")/60-slurm.sh" stop
"$(dirname "$0")/30-docker.sh" stop
