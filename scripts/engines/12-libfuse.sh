#!/usr/bin/env bash
# Installs two versions of libfuse for the tests to give Apptainer: 3.17.4 works, and 3.18.2 never answers statx.
set -euo pipefail
. "$(dirname "$0")/env.sh"

for version in 3.17.4 3.18.2; do
  folder="$ENG_DIR/libfuse-$version"
  [ -e "$folder/lib/libfuse3.so.4" ] || micromamba create -y -q -p "$folder" -c conda-forge "libfuse3=$version"
done
