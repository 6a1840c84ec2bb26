#!/usr/bin/env bash
# Starts (or with "stop", stops) two private Docker daemons: root's and a rootless one.
set -euo pipefail
. "$(dirname "$0")/env.sh"
dir="$ENG_DIR/docker"

if [ "${1:-}" = stop ]; then
  stop_daemon "$dir/dockerd.pid"
  stop_daemon "$ENG_DIR/xdg/docker.pid"
  exit
fi

# They leave the machine's network alone, so their containers have only loopback unless given the host's network.
no_network=(--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false)

if ! docker info >/dev/null 2>&1; then
  mkdir -p "$dir"
  printf '{"deprecated-key-path": "%s/key.json"}\n' "$dir" >"$dir/daemon.json"
  PATH="$PATH:/usr/sbin" setsid dockerd --config-file "$dir/daemon.json" --host "$DOCKER_HOST" "${no_network[@]}" \
    --data-root "$dir/data" --exec-root "$dir/exec" --pidfile "$dir/dockerd.pid" </dev/null >"$dir/dockerd.log" 2>&1 &
  wait_for 30 docker info || { tail -20 "$dir/dockerd.log" >&2; exit 1; }
fi

# Docker's own dockerd-rootless.sh insists on a network namespace, for which the user would need /dev/net/tun.
if ! as_user docker info >/dev/null 2>&1; then
  as_user setsid rootlesskit --net=host --copy-up=/run --propagation=rslave \
    sh -c 'rm -f /run/docker /run/containerd /run/xtables.lock && exec dockerd "$@"' sh \
    --pidfile "$ENG_DIR/xdg/docker.pid" "${no_network[@]}" </dev/null >"$dir/rootless.log" 2>&1 &
  wait_for 30 as_user docker info || { tail -20 "$dir/rootless.log" >&2; exit 1; }
fi
