#!/bin/sh
# A real regression in a mobile GPU's compiler, found with no phone. Each command exits 1.
cd "$(dirname "$0")" || exit

finds() {
    printf '\n$ harness %s\n' "$*"
    harness "$@"
    [ $? = 1 ] || { echo "That should have found the regression." >&2; exit 1; }
}

finds run -q --tb=no --case-timeout 20 --retries 0
finds diff device=g610-old device=g610
