# shellcheck shell=bash
# Source this to reach the test machine's engines. test/support/engines.ts knows the same layout.
: "${ENG_DIR:=${TMPDIR:-/tmp}/codeflower-engines}"
ENG_USER=cftest
ENG_IMAGE=debian:bookworm-slim
export ENG_DIR ENG_USER ENG_IMAGE
export DOCKER_HOST="unix://$ENG_DIR/docker/docker.sock"
export SLURM_CONF="$ENG_DIR/slurm/slurm.conf"
export CONTAINERS_CONF="$ENG_DIR/podman/containers.conf"
export CONTAINERS_STORAGE_CONF="$ENG_DIR/podman/storage.conf"
export PATH="$PATH:$ENG_DIR/bin"

# as_user COMMAND...: as the unprivileged user, whose Docker is the rootless one.
as_user() {
  setpriv --reuid "$ENG_USER" --regid "$ENG_USER" --init-groups \
    env -i -C "$ENG_DIR/home" HOME="$ENG_DIR/home" USER="$ENG_USER" LOGNAME="$ENG_USER" \
    PATH="/usr/local/bin:/usr/bin:/bin:/usr/sbin:$ENG_DIR/bin" XDG_RUNTIME_DIR="$ENG_DIR/xdg" \
    DOCKER_HOST="unix://$ENG_DIR/xdg/docker.sock" CONTAINERS_CONF="$CONTAINERS_CONF" SLURM_CONF="$SLURM_CONF" "$@"
}

# wait_for SECONDS COMMAND...: until the command succeeds.
wait_for() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "Timed out waiting for: $*" >&2; return 1; }
    sleep 0.2
  done
}

# is_running PID_FILE: a stale file's number may be another program's by now, so look at the command line too.
is_running() { [ -s "$1" ] && grep -qsaF "$ENG_DIR" "/proc/$(cat "$1")/cmdline"; }
has_stopped() { ! is_running "$1"; }
stop_daemon() { has_stopped "$1" || { kill "$(cat "$1")" && wait_for 30 has_stopped "$1"; }; }
