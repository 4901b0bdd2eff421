#!/usr/bin/env bash
# Stage 10: measure the scores against the labels.
#
# Usage: steps/evaluate.sh [--config FILE] [--nj N] [--force] TRIALS SCORES OUT
set -euo pipefail
# shellcheck source=utils/stage.sh
. "$(dirname "$0")/../utils/stage.sh"

parse_step 2 "" "$@"
inputs_come_from 5 9

# Other systems' figures, which the results quote if the recipe has any.
reference=$(dirname "$config")/reference.csv
if [[ -f $reference ]]; then
  run_module evaluate --input "$reference"
else
  run_module evaluate
fi
