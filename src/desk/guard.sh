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
    markers="@MARKERS@"
    [ -n "$markers" ] || { [ -n "${CLAUDECODE-}" ] && [ ! -t 2 ]; }
}

# Whether an update really moves its branch. git also reports updates that change nothing.
moves() {
    common=$(git rev-parse --git-common-dir) && [ -e "$common/esclusa/queue.jsonl" ] || return 1
    [ "$new" = "$(git rev-parse --quiet --verify "$ref")" ] && return 1
    case $new in *[!0]*) return 0 ;; esac
    # `git pack-refs` deletes the loose copy of a ref that it has just packed.
    [ -e "$common/packed-refs.lock" ] || ! grep -qxF "$old $ref" "$common/packed-refs" 2>/dev/null
}

# `git branch -M OLD NEW` deletes OLD before it asks about NEW, and does not put it back when refused.
note_deletion() {
    case $new in *[!0]*) return ;; esac
    case $old in *[!0]*) ;; *) return ;; esac
    { echo "$PPID $old $ref" >"$(git rev-parse --git-common-dir)/esclusa/deleted-branch"; } 2>/dev/null
}

undo_rename() {
    log="$common/logs/refs/.tmp-renamed-log"
    { read -r by tip renamed <"$common/esclusa/deleted-branch"; } 2>/dev/null
    [ "${by-}" = "$PPID" ] || renamed=$ref tip=
    if [ -e "$log" ] && [ ! -e "$common/logs/$renamed" ]; then
        mkdir -p "$common/logs/${renamed%/*}" && mv "$log" "$common/logs/$renamed"
    fi
    [ -z "$tip" ] || git -c core.hooksPath=/dev/null update-ref -m 'esclusa: undo a rename' "$renamed" "$tip" ''
}

refuse() {
    printf 'esclusa: %s\n' "$1" >&2
    printf 'hint: commit on a branch of your own, then run `esclusa propose`\n' >&2
    undo_rename
    exit 1
}

check() {
    while read -r old new ref; do
        case $ref in
        "refs/heads/$stage") moves && refuse "only esclusa moves $stage" ;;
        "refs/heads/$main") is_agent && moves && refuse "only a person moves $main" ;;
        refs/heads/*) note_deletion ;;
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
