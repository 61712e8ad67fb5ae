//! The marked section in `AGENTS.md`, and the imports that make every tool read it.

use std::ops::Range;

use serde_json::Value;

use super::{Action, Files, json};
use crate::agents::Tool;
use crate::error::Result;

const FILE: &str = "AGENTS.md";
const CLAUDE_FILE: &str = "CLAUDE.md";
const GEMINI_FILE: &str = "GEMINI.md";
pub(super) const FILES: [&str; 3] = [FILE, CLAUDE_FILE, GEMINI_FILE];

const BEGIN: &str = "<!-- esclusa:begin -->";
const END: &str = "<!-- esclusa:end -->";
const SECTION: &str = include_str!("section.md");

pub(super) fn edit_section(files: &mut Files, action: Action) -> Result<()> {
    files.edit(FILE, |text| set_block(text, (action == Action::Install).then_some(SECTION)))
}

/// Returns a remark for the person, if there is one.
pub(super) fn edit_import(files: &mut Files, tool: Tool, action: Action) -> Result<Option<String>> {
    let installs = action == Action::Install;
    let own_file = match tool {
        Tool::Claude => CLAUDE_FILE,
        // An import, since `context.fileName` would override the user's own list and cannot be marked as ours.
        Tool::Gemini => match gemini_context_files(files)? {
            Some(names) if installs && names.iter().any(|name| name == FILE) => return Ok(None),
            Some(names) if installs && !names.iter().any(|name| name == GEMINI_FILE) => {
                return Ok(Some(format!("Add \"{FILE}\" to `context.fileName` in {}.", tool.hooks_file())));
            }
            _ => GEMINI_FILE,
        },
        Tool::Codex if installs && files.root.join("AGENTS.override.md").exists() => {
            return Ok(Some(format!("AGENTS.override.md is read in place of {FILE}: copy esclusa's section into it.")));
        }
        Tool::Codex | Tool::Cursor | Tool::Copilot => return Ok(None),
    };
    if !files.are_same(own_file, FILE) {
        files.edit(own_file, |text| {
            let mut theirs = text.clone();
            set_block(&mut theirs, None)?;
            let imports = theirs.split_whitespace().any(|word| matches!(word, "@AGENTS.md" | "@./AGENTS.md"));
            let import = if tool == Tool::Gemini { "@./AGENTS.md\n" } else { "@AGENTS.md\n" };
            set_block(text, (installs && !imports).then_some(import))
        })?;
    }
    Ok(None)
}

fn gemini_context_files(files: &mut Files) -> Result<Option<Vec<Value>>> {
    let mut context = files
        .edit(Tool::Gemini.hooks_file(), |text| json::edit(text, |settings| Ok(json::value_in(settings, "context"))))?;
    Ok(context.get_mut("fileName").map(|names| match names.take() {
        Value::Array(names) => names,
        name => vec![name],
    }))
}

/// Adds, replaces or removes the marked block. Removing undoes adding, down to a missing last newline.
fn set_block(text: &mut String, body: Option<&str>) -> Result<(), String> {
    let block = body.map(|body| format!("{BEGIN}\n\n{body}\n{END}"));
    match (find_block(text)?, block) {
        (Some(place), Some(block)) => text.replace_range(place, &block),
        (None, Some(block)) if text.is_empty() => *text = format!("{block}\n"),
        (None, Some(block)) if text.ends_with('\n') => *text += &format!("\n{block}\n"),
        (None, Some(block)) => *text += &format!("\n\n{block}"),
        (Some(place), None) => {
            let (above, below) = (&text[..place.start], &text[place.end..]);
            *text = match (above.strip_suffix("\n\n"), below) {
                (Some(above), _) => format!("{above}{below}"),
                (None, below) => format!("{above}{}", below.strip_prefix('\n').unwrap_or(below)),
            };
        }
        (None, None) => {}
    }
    Ok(())
}

fn find_block(text: &str) -> Result<Option<Range<usize>>, String> {
    // A marker counts only on a line of its own, so prose may mention it.
    let lines_of = |marker: &str| -> Vec<usize> {
        let starts_line = |at: usize| at == 0 || text[..at].ends_with('\n');
        let fills_line = |at: usize| text[at..].lines().next().is_some_and(|line| line.trim_end() == marker);
        text.match_indices(marker).map(|(at, _)| at).filter(|&at| starts_line(at) && fills_line(at)).collect()
    };
    match (lines_of(BEGIN).as_slice(), lines_of(END).as_slice()) {
        ([], []) => Ok(None),
        (&[begin], &[end]) if begin < end => Ok(Some(begin..end + END.len())),
        _ => Err(format!("it must have one `{BEGIN}` line followed by one `{END}` line, or neither")),
    }
}
