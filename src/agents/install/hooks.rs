//! The hook entries in each tool's settings.

use jsonc_parser::cst::{CstArray, CstObject};
use serde_json::{Value, json};

use super::{Action, Files, json};
use crate::agents::Tool;
use crate::agents::hook::EventKind;
use crate::error::Result;

/// This hook replaces Claude's own way of making a worktree, so without esclusa it must still make one.
const PLAIN_WORKTREE: &str = concat!(
    r#"{ d="$(git rev-parse --show-toplevel)" && mkdir -p "$d/.claude/worktrees" && "#,
    r#"d="$(mktemp -d "$d/.claude/worktrees/XXXXXX")" && "#,
    r#"git worktree add -q -b "worktree-$(basename "$d")" "$d" >&2 && printf '%s\n' "$d"; }"#,
);

/// Returns a remark for the person, if there is one.
pub(super) fn edit(files: &mut Files, tool: Tool, action: Action) -> Result<Option<String>> {
    files.edit(tool.hooks_file(), |text| {
        json::edit(text, |settings| match action {
            Action::Install => add(settings, tool),
            Action::Uninstall => {
                remove(settings, tool);
                Ok(None)
            }
        })
    })
}

/// A shell line that succeeds even if esclusa is missing or crashes: tools read some failures as a refusal.
pub(super) fn command_line(tool: Tool, kind: EventKind) -> String {
    let call = format!("{}{}", tool.hook_prefix(), kind.word());
    match kind {
        EventKind::WorktreeCreate => format!("{call} | grep . || {PLAIN_WORKTREE}"),
        _ => format!("{call} 2>/dev/null || true"),
    }
}

fn add(settings: &CstObject, tool: Tool) -> Result<Option<String>, String> {
    if is_versioned(tool) && settings.get("version").is_none() {
        settings.insert(0, "version", json::input(json!(1)));
    }
    let hooks = json::object_in(settings, "hooks")?;
    let mut remark = None;
    for (kind, name) in events(tool) {
        let list = hooks.array_value_or_create(name).ok_or_else(|| format!("`hooks.{name}` is not a list"))?;
        let handlers = handlers(&list);
        let command = command_line(tool, kind);
        match handlers.iter().find(|handler| is_ours(handler, tool)).and_then(|ours| ours.get(command_key(tool))) {
            // Only the command is brought up to date: a timeout that the user changed stays.
            Some(property) => property.set_value(command.into()),
            None if kind == EventKind::WorktreeCreate && !handlers.is_empty() => {
                remark = Some(format!(
                    "Your own {name} hook was kept, and esclusa's left out: base its worktrees on the stage branch."
                ));
            }
            None => drop(list.append(json::input(entry(tool, kind)))),
        }
    }
    Ok(remark)
}

fn remove(settings: &CstObject, tool: Tool) {
    let Some(hooks) = settings.object_value("hooks") else { return };
    let mut removed_any = false;
    for (_, name) in events(tool) {
        let Some(list) = hooks.array_value(name) else { continue };
        if remove_from(&list, tool) {
            json::prune(&hooks, name);
            removed_any = true;
        }
    }
    if removed_any {
        json::prune(settings, "hooks");
        if let Some(version) = settings.get("version").filter(|_| settings.properties().len() == 1) {
            version.remove();
        }
    }
}

/// Removes our handlers, and each group that held nothing else. Returns whether there were any.
fn remove_from(list: &CstArray, tool: Tool) -> bool {
    let mut removed_any = false;
    for entry in objects(list) {
        let group = entry.array_value("hooks").filter(|group| remove_from(group, tool));
        let is_handler = is_ours(&entry, tool);
        removed_any |= is_handler || group.is_some();
        if is_handler || group.is_some_and(|group| group.elements().is_empty()) {
            entry.remove();
        }
    }
    removed_any
}

fn entry(tool: Tool, kind: EventKind) -> Value {
    let command = command_line(tool, kind);
    // A new worktree runs `setup`, which may install dependencies.
    let seconds = if kind == EventKind::WorktreeCreate { 1800 } else { 10 };
    let (matcher, mut entry) = match tool {
        Tool::Claude | Tool::Codex => {
            (Some("Bash"), json!({"hooks": [{"type": "command", "command": command, "timeout": seconds}]}))
        }
        Tool::Gemini => (
            Some("run_shell_command"),
            json!({"hooks": [{"type": "command", "command": command, "timeout": seconds * 1000}]}),
        ),
        Tool::Cursor => (None, json!({"command": command, "timeout": seconds})),
        Tool::Copilot => (Some("bash"), json!({"type": "command", "bash": command, "timeoutSec": seconds})),
    };
    if let (EventKind::BeforeShell, Some(matcher), Some(entry)) = (kind, matcher, entry.as_object_mut()) {
        entry.shift_insert(0, "matcher".into(), matcher.into());
    }
    entry
}

fn events(tool: Tool) -> impl Iterator<Item = (EventKind, &'static str)> {
    EventKind::ALL.into_iter().filter_map(move |kind| Some((kind, kind.name_in(tool)?)))
}

/// An event's handlers, whether listed directly or in groups.
fn handlers(list: &CstArray) -> Vec<CstObject> {
    let members = |entry: CstObject| entry.array_value("hooks").map_or(vec![entry], |group| objects(&group));
    objects(list).into_iter().flat_map(members).collect()
}

fn objects(list: &CstArray) -> Vec<CstObject> {
    list.elements().iter().filter_map(|element| element.as_object()).collect()
}

fn is_ours(handler: &CstObject, tool: Tool) -> bool {
    json::value_in(handler, command_key(tool)).as_str().is_some_and(|line| line.starts_with(&tool.hook_prefix()))
}

fn command_key(tool: Tool) -> &'static str {
    if tool == Tool::Copilot { "bash" } else { "command" }
}

fn is_versioned(tool: Tool) -> bool {
    matches!(tool, Tool::Cursor | Tool::Copilot)
}
