#!/usr/bin/env bash
# Stage 10: measure the scores against the labels.
#
# Usage: steps/evaluate.sh [--config FILE] [--nj N] [--force] TRIALS SCORES OUT
set -euo pipefail
# shellcheck source=utils/stage.sh
. "$(dirname "$0")/../utils/stage.sh"

parse_step 2 "" "$@"
inputs_come_from 5 9
run_module evaluate
