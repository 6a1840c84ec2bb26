#!/usr/bin/env bash
# Gives every engine the small Debian: as an image, a .sif file and a folder.
set -euo pipefail
. "$(dirname "$0")/env.sh"
archive="$ENG_DIR/image.tar"

docker image inspect "$ENG_IMAGE" >/dev/null 2>&1 ||
  docker import --change 'CMD ["bash"]' \
    --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$ENG_DIR/rootfs.tar" "$ENG_IMAGE"
[ -s "$archive" ] || docker save -o "$archive" "$ENG_IMAGE"
chmod 644 "$archive"

load() { "$@" image inspect "$ENG_IMAGE" >/dev/null 2>&1 || "$@" load -q -i "$archive"; }
load as_user docker
load podman
load as_user podman

[ -s "$ENG_DIR/base.sif" ] || apptainer -q build "$ENG_DIR/base.sif" "docker-archive:$archive"
[ -d "$ENG_DIR/base.dir" ] || apptainer -q build --sandbox "$ENG_DIR/base.dir" "docker-archive:$archive"
