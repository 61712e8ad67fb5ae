//! Closing the loop with agents: reviews, early warning, MCP, hooks and sandboxes.

mod conflicts;
mod hooks;
mod install;
mod mcp;
mod review;
#[cfg(target_os = "linux")]
mod sandbox;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::world::Files;

const RENAME: Files = &[("lib.sh", "welcome() { echo hello; }\n"), ("tests/lib.sh", ". ./lib.sh\nwelcome\n")];
const CALL_OLD_NAME: Files = &[("tests/caller.sh", ". ./lib.sh\ngreet\n")];
const HI: Files = &[("lib.sh", "greet() { echo hi; }\n")];
const HOLA: Files = &[("lib.sh", "greet() { echo hola; }\n")];

/// Every file under `folder`, with its content.
fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap_or_default())).collect()
}
