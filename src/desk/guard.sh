#!/bin/sh
# esclusa's guard: keeps everyone off the stage branch, and agents off main.
# `esclusa init` rewrites this file. A hook that was here before still runs, from the path below.
previous="$0.before-esclusa"
main=@MAIN@
stage=@STAGE@

if [ "$1" != prepared ]; then
    [ -x "$previous" ] && exec "$previous" "$@"
    exit 0
fi

is_agent() {
    # Editors set CLAUDECODE in a person's terminal too.
    [ -n "@MARKERS@" ] || { [ -n "${CLAUDECODE-}" ] && [ ! -t 2 ]; }
}

# Whether an update really moves its branch. git also reports updates that change nothing.
moves() {
    common=$(git rev-parse --git-common-dir) && [ -e "$common/esclusa/queue.jsonl" ] || return 1
    [ "$new" = "$(git rev-parse --quiet --verify "$ref")" ] && return 1
    case $new in *[!0]*) return 0 ;; esac
    # `git pack-refs` deletes the loose copy of a ref that it has just packed.
    [ -e "$common/packed-refs.lock" ] || ! grep -qxF "$old $ref" "$common/packed-refs" 2>/dev/null
}

refuse() {
    printf 'esclusa: %s\n' "$1" >&2
    printf 'hint: commit on a branch of your own, then run `esclusa propose`\n' >&2
    # `git branch -M` has deleted the branch that it renames by now, and would leave it so.
    renamed=$(tail -n 1 "$common/logs/refs/.tmp-renamed-log" 2>/dev/null | cut -d ' ' -f 2)
    if [ -n "$renamed" ] && git -c core.hooksPath=/dev/null update-ref "refs/heads/rescued/$renamed" "$renamed"; then
        printf 'hint: the branch that was being renamed is now rescued/%s\n' "$renamed" >&2
    fi
    exit 1
}

check() {
    while read -r old new ref; do
        case $ref in
        "refs/heads/$stage") moves && refuse "only esclusa moves $stage" ;;
        "refs/heads/$main") is_agent && moves && refuse "only a person moves $main" ;;
        esac
    done
    return 0
}

if [ -x "$previous" ]; then
    updates=$(cat)
    printf '%s\n' "$updates" | check || exit 1
    printf '%s\n' "$updates" | "$previous" "$@"
else
    check
fi
