//! What one git subcommand does to branches.

use super::Protected;
use super::arguments::Arguments;

/// Ways to spell the branch that is checked out.
const CURRENT: [&str; 5] = [
    "HEAD",
    "@",
    "$(git branch --show-current)",
    "$(git rev-parse --abbrev-ref HEAD)",
    "$(git symbolic-ref --short HEAD)",
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Target<'a> {
    Current,
    /// Where a push without a refspec takes the current branch, if not to its own name.
    PushDefault,
    /// A short or full name, which may hold one `*`.
    Named(&'a str),
}

#[derive(Debug, Default)]
pub(super) struct Effect<'a> {
    /// What it moves, deletes or pushes to.
    pub targets: Vec<Target<'a>>,
    /// What is checked out afterwards, if that changes: `-` for the previous branch, and empty if detached.
    pub switches_to: Option<&'a str>,
}

impl<'a> Target<'a> {
    fn from(word: &'a str) -> Self {
        if CURRENT.contains(&word) { Self::Current } else { Self::Named(word) }
    }
}

pub(super) fn names_branch(pattern: &str, branch: &str) -> bool {
    let matches = |name: &str| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    };
    let full = format!("refs/heads/{branch}");
    matches(&full) || matches(&full["refs/".len()..]) || matches(branch)
}

pub(super) fn effect<'a>(
    subcommand: &str,
    words: &'a [String],
    input: &'a str,
    protected: Protected<'_>,
) -> Effect<'a> {
    let arguments = Arguments::parse(words, valued_options(subcommand));
    if arguments.has(&["h", "help", "dry-run", "abort", "quit", "show-current-patch", "edit-todo"]) {
        return Effect::default();
    }
    let operands = arguments.operands.as_slice();
    let current_unless = |harmless: &[&str]| if arguments.has(harmless) { vec![] } else { vec![Target::Current] };
    let targets = match subcommand {
        "checkout" | "switch" => return switch(subcommand, &arguments),
        "rebase" => return rebase(&arguments),
        "push" => push(&arguments),
        "branch" => branch(&arguments),
        "fetch" => fetched_into(operands),
        "pull" => [fetched_into(operands), current_unless(&["squash"])].concat(),
        "commit" | "am" => vec![Target::Current],
        "merge" => current_unless(&["squash"]),
        "cherry-pick" | "revert" => current_unless(&["n", "no-commit"]),
        "reset" if reset_moves(&arguments, protected) => vec![Target::Current],
        "update-ref" if arguments.has(&["stdin"]) => {
            let changes = input.lines().filter(|line| !line.starts_with("verify"));
            changes.filter_map(|line| line.split(' ').nth(1)).map(Target::from).collect()
        }
        "update-ref" => match operands.first().copied().map(Target::from) {
            Some(Target::Current) if arguments.has(&["no-deref"]) => vec![],
            target => Vec::from_iter(target),
        },
        "symbolic-ref" => match *operands {
            ["HEAD", branch] => return Effect { targets: vec![], switches_to: branch.strip_prefix("refs/heads/") },
            [name, _] => vec![Target::Named(name)],
            _ => vec![],
        },
        "worktree" => Vec::from_iter(arguments.value(&["B"]).map(Target::from)),
        _ => vec![],
    };
    Effect { targets, switches_to: None }
}

fn valued_options(subcommand: &str) -> &'static str {
    match subcommand {
        "push" => "o push-option repo receive-pack exec",
        "fetch" | "pull" => "o s X server-option depth deepen upload-pack refmap strategy strategy-option filter",
        "commit" => "m F C c t message file author date fixup squash trailer",
        "merge" | "cherry-pick" | "revert" => "m F X message file strategy strategy-option",
        "rebase" => "s X x onto exec strategy strategy-option",
        "checkout" => "b B orphan",
        "switch" => "c C create force-create orphan",
        "branch" => "u set-upstream-to format sort points-at",
        "worktree" => "b B reason",
        "update-ref" | "symbolic-ref" => "m",
        _ => "",
    }
}

fn push<'a>(arguments: &Arguments<'a>) -> Vec<Target<'a>> {
    let refspecs = arguments.operands.get(1..).unwrap_or_default();
    if arguments.has(&["n"]) {
        return vec![];
    }
    if arguments.has(&["all", "branches", "mirror"]) {
        return vec![Target::Named("*")];
    }
    if refspecs.is_empty() && !arguments.has(&["tags"]) {
        return vec![Target::Current, Target::PushDefault];
    }
    let destination = |refspec: &'a str| match refspec.trim_start_matches('+') {
        // Every branch that the remote also has.
        ":" => Target::Named("*"),
        refspec => Target::from(refspec.rsplit_once(':').map_or(refspec, |(_, destination)| destination)),
    };
    // What follows `tag` is no branch.
    let is_tag = |at: usize| at > 0 && refspecs[at - 1] == "tag";
    (0..refspecs.len()).filter(|&at| !is_tag(at)).map(|at| destination(refspecs[at])).collect()
}

fn fetched_into<'a>(operands: &[&'a str]) -> Vec<Target<'a>> {
    operands.iter().skip(1).filter_map(|refspec| refspec.rsplit_once(':')).map(|(_, to)| Target::from(to)).collect()
}

fn branch<'a>(arguments: &Arguments<'a>) -> Vec<Target<'a>> {
    let mut named: Vec<_> = arguments.operands.iter().copied().map(Target::from).collect();
    if arguments.has(&["r", "remotes", "l", "list"]) {
        named.clear();
    } else if arguments.has(&["m", "M", "move"]) {
        if named.len() == 1 {
            named.push(Target::Current);
        }
    } else if arguments.has(&["c", "C", "copy"]) {
        named = Vec::from_iter(named.pop());
    } else if !arguments.has(&["d", "D", "delete"]) {
        named.truncate(usize::from(arguments.has(&["f", "force"])));
    }
    named
}

fn switch<'a>(subcommand: &str, arguments: &Arguments<'a>) -> Effect<'a> {
    let forced = arguments.value(&["B", "C", "force-create"]);
    let restores_files = subcommand == "checkout" && arguments.after_dashes > 0;
    let switches_to = forced.or(arguments.value(&["b", "c", "create", "orphan"])).or(match *arguments.operands {
        _ if arguments.has(&["d", "detach"]) => Some(""),
        _ if restores_files || arguments.has(&["p", "patch", "ours", "theirs"]) => None,
        [name] if !name.starts_with('.') && !CURRENT.contains(&name) => Some(name),
        _ => None,
    });
    Effect { targets: Vec::from_iter(forced.map(Target::from)), switches_to }
}

/// `git rebase UPSTREAM BRANCH` checks out that branch and moves it.
fn rebase<'a>(arguments: &Arguments<'a>) -> Effect<'a> {
    let named = arguments.operands.get(usize::from(!arguments.has(&["root"]))).copied();
    let named = named.filter(|name| !CURRENT.contains(name));
    Effect { targets: vec![named.map_or(Target::Current, Target::Named)], switches_to: named }
}

/// Unstaging files and discarding edits leave the branch where it is.
fn reset_moves(arguments: &Arguments<'_>, protected: Protected<'_>) -> bool {
    let [target] = *arguments.operands else { return false };
    if arguments.after_dashes > 0 || CURRENT.contains(&target) || arguments.has(&["p", "patch"]) {
        return false;
    }
    // Without a mode it may be a file, so only what looks like a commit counts.
    arguments.has(&["hard", "soft", "mixed", "keep", "merge"])
        || [protected.main, protected.stage].contains(&target)
        || ["~", "^", "@{", "_HEAD"].iter().any(|sign| target.contains(sign))
        || ["origin/", "refs/", "agent/"].iter().any(|start| target.starts_with(start))
        || (target.len() >= 7 && target.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
