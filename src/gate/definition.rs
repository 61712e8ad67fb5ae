//! A gate as one tree defines it: the settings, and the files that belong to it.

use std::collections::BTreeMap;

use super::scripts;
use crate::config::{self, Config, Globs};
use crate::error::{Error, Result};
use crate::git::{Entry, Objects, Repo};
use crate::queue::Oid;

pub type Files = BTreeMap<String, Entry>;

pub struct Definition {
    pub config: Config,
    /// The settings file and the scripts that the commands run.
    named: Vec<String>,
    files: Files,
    pub digest: String,
    /// A command or script chooses Cargo's build folder itself, where another checkout may build too.
    pub picks_cargo_folder: bool,
}

impl Definition {
    pub(super) fn load(objects: &Objects, tree: &Oid) -> Result<Self> {
        let at_fault = |error: Error| Error { in_settings: true, ..error };
        let (mut named, entry) = follow(objects, tree, config::FILE)?;
        let Some(entry) = entry.filter(|entry| !entry.is_tree() && !entry.is_submodule()) else {
            let other_case = objects
                .list(tree)?
                .iter()
                .map(|(name, _)| name.clone())
                .find(|name| name.eq_ignore_ascii_case(config::FILE));
            return Err(at_fault(match other_case.filter(|name| name != config::FILE) {
                Some(name) => Error::new(format!("{name} must be named {}, in lower case", config::FILE))
                    .hint("rename it with `git mv`, and commit"),
                None => {
                    Error::new(format!("there is no {}", config::FILE)).hint("the gate is defined there; commit one")
                }
            }));
        };
        Config::check_size(objects.size(&entry.oid)?).map_err(at_fault)?;
        let config = Config::parse(&objects.read(&entry.oid)?).map_err(at_fault)?;
        // Whoever can rewrite the reviewer judges their own work, and `notify` runs with the person's environment.
        for command in config.commands().chain(config.other_commands()) {
            named.extend(scripts::run_by(objects, tree, command)?);
        }
        let files = files_in(objects, tree, &named, &config.gate.files)?;
        let picks = |text: &str| text.contains("CARGO_TARGET_DIR=") || text.contains("--target-dir");
        let mut picks_cargo_folder = config.commands().any(picks);
        for script in named.iter().filter_map(|path| files.get(path)) {
            picks_cargo_folder |= objects.text(script, config::MAX_BYTES)?.is_some_and(|text| picks(&text));
        }
        Ok(Self { digest: digest(&files), picks_cargo_folder, config, named, files })
    }

    pub fn owns(&self, path: &str) -> bool {
        let is_included = |named: &String| {
            scripts::included_folder(named)
                .is_some_and(|folder| scripts::folder_of(path) == folder && path.ends_with(".mk"))
        };
        self.named.iter().any(|named| named == path || is_included(named)) || self.config.gate.files.covers(path)
    }

    /// This gate's paths that `tree` adds, changes or removes.
    pub fn changed_in(&self, objects: &Objects, tree: &Oid) -> Result<Vec<String>> {
        let theirs = files_in(objects, tree, &self.named, &self.config.gate.files)?;
        let paths: std::collections::BTreeSet<_> = self.files.keys().chain(theirs.keys()).collect();
        Ok(paths.into_iter().filter(|path| self.files.get(*path) != theirs.get(*path)).cloned().collect())
    }

    /// `tree` with this gate's version of the `changed` paths laid over it.
    pub(super) fn laid_over(&self, repo: &Repo, tree: &Oid, changed: &[String]) -> Result<Oid> {
        let mut edits: Vec<_> = changed.iter().map(|path| (path.as_str(), self.files.get(path))).collect();
        edits.sort_by_key(|(_, entry)| entry.is_some());
        repo.edit_tree(tree, &edits)
    }
}

/// The entry that `path` leads to, and each path on the way: a link is as much a part of the gate as its target.
pub(super) fn follow(objects: &Objects, tree: &Oid, path: &str) -> Result<(Vec<String>, Option<Entry>)> {
    let (mut visited, mut path) = (Vec::new(), path.to_owned());
    'links: while visited.len() < 16 {
        let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        for end in ends.collect::<Vec<_>>() {
            let Some(link) = objects.entry(tree, &path[..end])?.filter(Entry::is_link) else { continue };
            visited.push(path[..end].to_owned());
            let target = format!("{}{}", objects.text(&link, 4096)?.unwrap_or_default(), &path[end..]);
            let Some(next) = scripts::join(scripts::folder_of(&path[..end]), &target) else { break 'links };
            path = next;
            continue 'links;
        }
        let entry = objects.entry(tree, &path)?;
        visited.push(path);
        return Ok((visited, entry));
    }
    Ok((visited, None))
}

pub(super) fn files_in(objects: &Objects, tree: &Oid, named: &[String], patterns: &Globs) -> Result<Files> {
    let mut files = Files::new();
    let included = named.iter().filter_map(|path| scripts::included_folder(path));
    let included: Vec<_> =
        included.map(|folder| scripts::makefiles_in(objects, tree, folder)).collect::<Result<_>>()?;
    for path in named.iter().chain(included.iter().flatten()) {
        files.extend(objects.entry(tree, path)?.filter(|entry| !entry.is_tree()).map(|entry| (path.clone(), entry)));
    }
    if !patterns.is_empty() {
        objects.walk(tree, &mut |path, entry| {
            // A pattern that reaches into a submodule depends on the submodule's commit.
            let is_part =
                |patterns: &Globs| patterns.covers(path) || (entry.is_submodule() && patterns.may_be_under(path));
            if !entry.is_tree() && is_part(patterns) {
                files.insert(path.to_owned(), entry.clone());
            }
            entry.is_tree() && patterns.may_be_under(path)
        })?;
    }
    Ok(files)
}

pub(super) fn digest(files: &Files) -> String {
    let mut hasher = blake3::Hasher::new();
    for (path, entry) in files {
        hasher.update(format!("{:o} {} {path}\0", entry.mode, entry.oid).as_bytes());
    }
    hasher.finalize().to_hex()[..32].to_owned()
}
