#!/usr/bin/env bash
# Sets Podman up, for root and rootless, so that it also works without systemd and on hybrid cgroups.
set -euo pipefail
. "$(dirname "$0")/env.sh"
mkdir -p "$ENG_DIR/podman"

cat >"$CONTAINERS_CONF" <<EOF
[containers]
# Podman's own defaults can be above the machine's hard limits.
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
# A bridge would change the machine's firewall, and slirp4netns needs /dev/net/tun.
netns = "host"
[engine]
# crun refuses hybrid cgroups.
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
EOF

cat >"$CONTAINERS_STORAGE_CONF" <<EOF
[storage]
driver = "overlay"
graphroot = "$ENG_DIR/podman/data"
runroot = "$ENG_DIR/podman/run"
EOF

# Rootless Podman 4.3 would pick vfs, which copies the image for every container.
as_user mkdir -p .config/containers
printf '[storage]\ndriver = "overlay"\n' | as_user tee .config/containers/storage.conf >/dev/null
