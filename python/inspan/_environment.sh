#!/usr/bin/env bash
# Keeps conda environments in Inspan's cache, for ./dev and for pip alike.
# usage: _environment.sh cache
#        _environment.sh path|create NAME PACKAGE...
# Each prints a folder. A PACKAGE may be @FILE, for a list with one a line.
set -euo pipefail

cache=${INSPAN_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/inspan}
[[ $1 != cache ]] || { echo "$cache" && exit; }
name=$2 packages=()
for word in "${@:3}"; do
  if [[ $word == @* ]]; then
    while read -r package _; do
      [[ $package == '' || $package == '#'* ]] || packages+=("$package")
    done <"${word#@}"
  else
    packages+=("$word")
  fi
done
hash=$(printf %s "${packages[*]}" | sha256sum)
prefix=$cache/$name-${hash:0:12}
echo "$prefix"
[[ $1 == create && ! -e $prefix/.complete ]] || exit 0

installer=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
if [[ ! -x $installer ]]; then
  echo "error: building Inspan needs micromamba, mamba or conda to fetch its compiler, and none is on PATH
       micromamba is one file and needs no root:
       https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
  exit 1
fi
mkdir -p "$cache"
exec 9>"$prefix.lock"
flock 9
[[ ! -e $prefix/.complete ]] || exit 0
echo "Fetching the $name into $prefix (once)" >&2
rm -rf "$prefix"
MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} "$installer" create --yes --quiet \
  --override-channels --channel conda-forge --prefix "$prefix" "${packages[@]}" >&2 </dev/null 9>&-
touch "$prefix/.complete"
