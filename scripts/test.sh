#!/usr/bin/env bash
# Every check and test, from a fresh Debian machine. Run as root. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/engines/up.sh
. scripts/engines/env.sh
npm ci
npm run check
npm run build
npx vitest run "$@"
