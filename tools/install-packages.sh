#!/bin/sh
# Installs the Debian 12 packages that building and testing need, and any that are named as
# arguments. Run it as root, or as a user who may use sudo.
set -eu

build="gcc libc6-dev make cmake ninja-build libxxhash-dev libjsmn-dev libstb-dev"
vulkan="glslc libvulkan-dev mesa-vulkan-drivers"
tests="libcmocka-dev graphviz pkg-config vulkan-validationlayers python3-venv ca-certificates"
# shellcheck disable=SC2086 # The lists are meant to be split into words.
set -- $build $vulkan $tests "$@"

if [ "$(dpkg-query --show --showformat '${Status}\n' "$@" 2>&1 | sort -u)" = "install ok installed" ]
then
    exit
fi

sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
