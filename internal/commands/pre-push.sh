#!/bin/sh
# Installed by `implement hook install`; `implement hook uninstall` puts back what was here.
pushed=$(cat)
refs() { [ -z "$pushed" ] || printf '%s\n' "$pushed"; }
if [ -x "$0.before-implement" ]; then
    refs | "$0.before-implement" "$@" || exit
fi
implement=@PROGRAM@
[ -x "$implement" ] || implement=implement
refs | "$implement" hook pre-push "$@"
