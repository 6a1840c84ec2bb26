#!/bin/sh
# Adds environment.yml to a base image that has mamba or micromamba. Every engine's build runs this script,
# Apptainer's as an ordinary user, so nothing here may need root.
set -eu
recipe=$(dirname "$0")
prefix=/opt/codeflower

mamba=$(command -v mamba || command -v micromamba) || {
  echo 'The base image has neither mamba nor micromamba on its PATH. Set image_base to one that has.' >&2
  exit 1
}

# A site that inspects TLS signs with its own authority, which only the host knows.
authorities=$recipe/host-authorities.pem
if [ -s "$authorities" ]; then export CONDA_SSL_VERIFY="$authorities" MAMBA_SSL_VERIFY="$authorities"; fi

work=$(mktemp -d /opt/build.XXXXXX)
HOME=$work CONDA_PKGS_DIRS=$work/pkgs "$mamba" env create --yes --prefix $prefix --file "$recipe/environment.yml"
rm -rf "$work"

if [ -s "$authorities" ]; then cat "$authorities" >>$prefix/ssl/cacert.pem; fi
printf 'channels: [conda-forge]\nssl_verify: %s\n' $prefix/ssl/cacert.pem >$prefix/.condarc

# Debian's /etc/profile resets PATH, and agents run their commands in login shells.
mkdir -p /etc/profile.d
cat >/etc/profile.d/codeflower.sh <<PROFILE
case ":\$PATH:" in *:$prefix/bin:*) ;; *) PATH=$prefix/bin:\$PATH ;; esac
PROFILE
