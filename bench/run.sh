#!/usr/bin/env bash
# Builds the command, and runs the benchmarks on the engines of scripts/engines/up.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -d node_modules ] || { echo 'Run "npm ci" first.' >&2; exit 1; }
. scripts/engines/env.sh
npm run --silent build
exec node_modules/.bin/tsx bench/main.ts "$@"
