#!/usr/bin/env bash
# require.sh PROGRAM APT_PACKAGE BREW_PACKAGE installs PROGRAM unless it is on the PATH.
set -euo pipefail
program=$1 apt_package=$2 brew_package=$3

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Steps run side by side. They take turns by locking this file, since a second apt would fail
# instead of waiting, and a program is on the PATH before its installation has finished.
if command -v flock >/dev/null; then
  exec 9<"$0"
  flock 9
fi

if command -v "$program" >/dev/null; then
  exit 0
elif command -v apt-get >/dev/null; then
  echo "Installing $apt_package with apt"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$apt_package"
elif command -v brew >/dev/null; then
  brew install "$brew_package"
else
  echo "The tests need $program, and there is no apt or brew to install it with. Put it on the PATH." >&2
  exit 1
fi
