//! Adds esclusa to a repository's agent settings, or takes it out. Planning only reads; applying writes.

mod change;
mod files;
mod hooks;
mod instructions;
mod json;
mod mcp;
mod notes;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

pub use change::Change;
use files::Files;
pub use notes::Note;

use super::Tool;
use crate::error::Result;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Install,
    Uninstall,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The repository's root, with symbolic links resolved.
    pub root: PathBuf,
    /// Empty when everything is as asked already.
    pub changes: Vec<Change>,
    /// What is left for the person to do.
    pub notes: Vec<Note>,
}

/// Works out the changes to the checkout at `root`.
///
/// The files are meant to be committed, so the absolute `state_dir` appears only in the notes.
pub fn plan(root: &Path, state_dir: &Path, tools: &[Tool], action: Action) -> Result<Plan> {
    let mut files = Files::new(root)?;
    let mut notes = Vec::new();
    let (chosen, others): (Vec<_>, Vec<_>) = Tool::ALL.into_iter().partition(|tool| tools.contains(tool));
    let others_need_section = others.iter().any(|&tool| is_installed(root, tool));
    if !chosen.is_empty() && (action == Action::Install || !others_need_section) {
        instructions::edit_section(&mut files, action)?;
    }
    for tool in chosen {
        let mut remarks = Vec::new();
        remarks.extend(instructions::edit_import(&mut files, tool, action)?);
        remarks.extend(mcp::edit(&mut files, tool, action)?);
        remarks.extend(hooks::edit(&mut files, tool, action)?);
        if action == Action::Install {
            remarks.extend(notes::setup_steps(tool, state_dir));
        }
        notes.extend(remarks.into_iter().map(|text| Note { tool, text }));
    }
    Ok(Plan { changes: files.changes()?, root: files.root, notes })
}

/// Whether the checkout at `root` has esclusa's hooks for `tool`.
pub fn is_installed(root: &Path, tool: Tool) -> bool {
    fs::read(root.join(tool.hooks_file())).is_ok_and(|bytes| text::decode(&bytes).contains(&tool.hook_prefix()))
}

impl Plan {
    /// Makes every change or, on an error, none.
    pub fn apply(&self) -> Result<()> {
        change::apply(&self.root, &self.changes)
    }
}
