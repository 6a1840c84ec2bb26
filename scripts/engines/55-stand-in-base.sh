#!/usr/bin/env bash
# Makes a stand-in for the Miniforge image, which only a registry has: the small Debian with mamba in /opt/conda.
set -euo pipefail
. "$(dirname "$0")/env.sh"
archive="$ENG_DIR/stand-in-base.tar"
[ -s "$archive" ] && exit 0

container=$(docker create --network=host --volume "$(command -v micromamba):/mnt/micromamba:ro" \
  --volume /etc/ssl/certs/ca-certificates.crt:/mnt/authorities.pem:ro --volume /tmp "$ENG_IMAGE" \
  /mnt/micromamba create -y -q -r /tmp/root -p /opt/conda -c conda-forge --ssl-verify /mnt/authorities.pem mamba)
trap 'docker rm -fv "$container" >/dev/null' EXIT
docker start --attach "$container"
docker commit --change 'CMD ["bash"]' \
  --change 'ENV PATH=/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
  "$container" stand-in-base:latest
docker save -o "$archive" stand-in-base:latest
chmod 644 "$archive"
