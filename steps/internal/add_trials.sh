#!/usr/bin/env bash
# Copy a corpus's own trials to OUT/trials, then run the command that writes the rest of OUT.
#
# Usage: steps/internal/add_trials.sh TRIALS COMMAND... OUT
set -euo pipefail

out=${!#}
cp -RL "$1" "$out/trials"
exec "${@:2}"
