#!/usr/bin/env bash
# Stage 1: turn Kaldi data directories, noises and rooms into validated Lhotse manifests.
#
# Usage: steps/prepare_manifests.sh [--config FILE] [--nj N] [--force] [--trials DIR] CORPUS_DIR OUT
#
#   --trials DIR   the corpus's own trials, as test/<set>/ and streams/test/<set>/; they become OUT/trials
set -euo pipefail
# shellcheck source=utils/stage.sh
. "$(dirname "$0")/../utils/stage.sh"

trials=
parse_step 1 trials "$@"
corpus_dir=${inputs[0]}
[[ -d $corpus_dir ]] || refuse "there is no corpus at $corpus_dir"

if [[ -z $trials ]]; then
  run_module prepare_manifests --tables corpus
else
  [[ -d $trials ]] || refuse "there are no trials at $trials"
  run_stage "$out" --input "$corpus_dir" "$trials" --tables corpus -- \
    "$KWS_ROOT/steps/internal/add_trials.sh" "$trials" \
    "$KWS_PYTHON" -P -m kws.stages.prepare_manifests --config "$config" --nj "$nj" "$corpus_dir"
fi
