# shellcheck shell=bash disable=SC2034
# Sourced by the scripts: where script/setup keeps the tools from conda-forge, and where cargo builds.
tools=${DEFLAKE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/deflake-tools}
target=${CARGO_TARGET_DIR:-$PWD/target}
