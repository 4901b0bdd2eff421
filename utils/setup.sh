#!/usr/bin/env bash
# Build the pinned environments under .venv, unless they are up to date.
#
# Usage: utils/setup.sh [train] [k2]        (default: both)
#
# An environment is left out when KWS_PYTHON or KWS_K2_PYTHON names an interpreter of your own.
# The exit status is 3 where k2 has no build for the machine.
set -euo pipefail
# shellcheck source=utils/script.sh
. "$(dirname "$0")/script.sh"

parse_options "" "$@"
((${#operands[@]})) || operands=(train k2)

for environment in "${operands[@]}"; do
  case $environment in
    train) python=$KWS_PYTHON ;;
    k2) python=$KWS_K2_PYTHON ;;
    *) refuse "there is no environment '$environment': choose train or k2" ;;
  esac
  if [[ $python == "$KWS_ROOT/.venv/$environment/bin/python" ]]; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || refuse "set-up needs python3, 3.11 or newer"
    python3 -P -m utils.build_environment "$environment"
  else
    command -v "$python" >/dev/null || refuse "there is no interpreter at $python: check KWS_PYTHON and KWS_K2_PYTHON"
  fi
done
