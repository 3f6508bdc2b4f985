#!/bin/sh
# Installs a shader compiler, Vulkan headers, a software driver and a validation layer that have
# cooperative matrices, which Debian 12's lack. They come from conda-forge, through micromamba.
#
# They go into the folder that is named, or .venv/vulkan. Set VULKAN_SDK to it to build with them.
set -eu

folder=${1:-$(cd "$(dirname "$0")/.." && pwd)/.venv/vulkan}
if [ -x "$folder/bin/glslc" ]; then
    exit
fi
micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
    "shaderc>=2025.1" "libvulkan-headers>=1.4" "mesa-lavapipe>=26" "vulkan-validation-layers>=1.4"

# The layer's manifest names its library without a folder.
sed -i "s|\"libVkLayer|\"$folder/lib/libVkLayer|" "$folder"/share/vulkan/explicit_layer.d/*.json
