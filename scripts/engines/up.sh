#!/usr/bin/env bash
# Installs and starts every engine and Slurm on a Debian machine. Safe to repeat; down.sh stops the daemons.
set -euo pipefail
here=$(dirname "$0")

refuse() { echo "$1" >&2; exit 1; }
[ "$(id -u)" = 0 ] || refuse 'Run this as root, on a machine for tests: it installs packages and adds a user.'
command -v apt-get >/dev/null || refuse 'This needs Debian: it installs the engines with apt-get.'
command -v micromamba >/dev/null ||
  refuse "Put micromamba on the PATH first (https://mamba.readthedocs.io). It installs Apptainer from conda-forge."

umask 022
for step in "$here"/[0-9][0-9]-*.sh; do "$step"; done
