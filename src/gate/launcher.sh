#!/bin/sh
# Starts a Python program with the slot's shim on PYTHONPATH, even if the step has replaced that variable.
set -- @FOLDER_SHIM_AND_PROGRAM@ "$@"

# The program is the next one of this name, so the launchers' folder must go.
PATH=:$PATH:
case $PATH in *:"$1":*) PATH=${PATH%%:"$1":*}:${PATH#*:"$1":} ;; esac
PATH=${PATH#:}
export ESCLUSA_LAUNCHERS="$1" PATH="${PATH%:}" PYTHONPATH="$2${PYTHONPATH:+:$PYTHONPATH}"
shift 2
exec "$@"
