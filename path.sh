# shellcheck shell=bash
# Source this from any directory, in bash or zsh, to put `kws` on PATH.

# bash keeps a sourced file's name in BASH_SOURCE, and zsh in $0.
KWS_ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)
export KWS_ROOT

# k2 needs an older torch than training does, so there are two interpreters. Set either beforehand to use your own.
export KWS_PYTHON=${KWS_PYTHON:-$KWS_ROOT/.venv/train/bin/python}
export KWS_K2_PYTHON=${KWS_K2_PYTHON:-$KWS_ROOT/.venv/k2/bin/python}

# Both run the code in this checkout, with UTF-8 paths and text whatever the locale.
[[ ${PYTHONPATH:-}: == "$KWS_ROOT":* ]] || export PYTHONPATH=$KWS_ROOT${PYTHONPATH:+:$PYTHONPATH}
export PYTHONUTF8=1

[[ $PATH == "$KWS_ROOT/utils/bin":* ]] || export PATH=$KWS_ROOT/utils/bin:$PATH
