//! Text files being edited in memory, each saved as it was found: same link, encoding and line endings.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::change::{self, Change};
use super::instructions;
use crate::agents::Tool;
use crate::error::{Context, Error, Result};
use crate::text;

pub(super) struct Files {
    pub root: PathBuf,
    /// By real path, so that two names of one file share their edits.
    open: BTreeMap<PathBuf, OpenFile>,
}

struct OpenFile {
    name: String,
    before: Option<Vec<u8>>,
    text: String,
}

impl Files {
    pub fn new(root: &Path) -> Result<Self> {
        let root = root.canonicalize().context(format!("cannot open {}", root.display()))?;
        Ok(Self { root, open: BTreeMap::new() })
    }

    pub fn are_same(&self, one: &str, other: &str) -> bool {
        self.real_path(one) == self.real_path(other)
    }

    /// Lets `edit` change the file's text, which has LF endings and is empty if there is no file.
    pub fn edit<T>(&mut self, name: &str, edit: impl FnOnce(&mut String) -> Result<T, String>) -> Result<T> {
        let path = self.real_path(name);
        let file = match self.open.entry(path) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let before = change::read(entry.key()).context(format!("cannot read {name}"))?;
                let text = text::decode(before.as_deref().unwrap_or_default());
                entry.insert(OpenFile { name: name.to_owned(), before, text })
            }
        };
        edit(&mut file.text).map_err(|problem| cannot_edit(name, &problem))
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (path, file) in &self.open {
            let before = file.before.as_deref().unwrap_or_default();
            if file.text == text::decode(before) {
                continue;
            }
            // A link may lead to settings that other projects share.
            let relative = path.strip_prefix(&self.root).map_err(|_| {
                cannot_edit(&file.name, &format!("it links to {}, outside the repository", path.display()))
            })?;
            let (original, encoding, damaged) = UTF_8.decode(before);
            if damaged {
                return Err(cannot_edit(&file.name, &format!("it is not valid {}", encoding.name())));
            }
            // Deleting a link's target would leave the link dangling.
            let is_kept = !matches!(file.text.trim(), "" | "{}") || self.is_link_target(path);
            let after = is_kept.then(|| encode_like(before, &with_endings_of(&original, &file.text)));
            changes.push(Change { path: relative.to_owned(), before: file.before.clone(), after });
        }
        Ok(changes)
    }

    fn is_link_target(&self, path: &Path) -> bool {
        let settings = Tool::ALL.into_iter().flat_map(|tool| [tool.hooks_file(), tool.mcp_file()]);
        let mut names = settings.chain(instructions::FILES);
        names.any(|name| self.root.join(name) != path && self.real_path(name) == path)
    }

    fn real_path(&self, name: &str) -> PathBuf {
        const MOST_LINKS: usize = 40;
        resolve(&self.root.join(name), MOST_LINKS)
    }
}

fn cannot_edit(name: &str, problem: &str) -> Error {
    Error::new(format!("cannot edit {name}: {}", text::visible(problem.trim_end())))
        .hint(format!("nothing was changed; correct {name} and run the command again"))
}

/// Like `canonicalize`, for a file or a link's target that need not exist yet.
fn resolve(path: &Path, links_left: usize) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name(), fs::read_link(path)) {
        (Some(folder), _, Ok(target)) if links_left > 0 => resolve(&folder.join(target), links_left - 1),
        (Some(folder), Some(name), Err(_)) => resolve(folder, links_left).join(name),
        _ => path.to_owned(),
    })
}

/// Lines before and after the edits keep their own endings; those between get the file's commonest.
fn with_endings_of(original: &str, edited: &str) -> String {
    let old: Vec<_> = original.split_inclusive('\n').collect();
    let new: Vec<_> = edited.split_inclusive('\n').collect();
    let is_same = |(old, new): &(&&str, &&str)| old.replace("\r\n", "\n") == **new;
    let head = old.iter().zip(&new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let ending = if original.matches("\r\n").count() * 2 > original.matches('\n').count() { "\r\n" } else { "\n" };
    let middle = new[head..new.len() - tail].concat().replace('\n', ending);
    [old[..head].concat(), middle, old[old.len() - tail..].concat()].concat()
}

fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let (encoding, bom_length) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let mut bytes = original[..bom_length].to_vec();
    // encoding_rs decodes UTF-16 but does not encode it.
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.bytes());
    }
    bytes
}
