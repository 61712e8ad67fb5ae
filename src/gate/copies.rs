//! The `copy` files: untracked files of the primary checkout that other checkouts need.

use std::fs;
use std::path::{Path, PathBuf};

use super::Site;
use crate::config::Config;
use crate::error::{Context, Result};
use crate::git::is_behind_a_link;

impl Site {
    /// Each file as its source and its path in the repository. A path that does not exist has none.
    fn copies(&self, config: &Config) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Some(primary) = (!config.gate.copy.is_empty()).then(|| self.primary()).flatten() else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        for named in config.gate.copy.iter().map(|path| primary.join(path)).filter(|path| path.exists()) {
            for entry in walkdir::WalkDir::new(&named).follow_links(true).sort_by_file_name() {
                let source = entry.context("could not read a `copy` path")?.into_path();
                let relative = source.strip_prefix(&primary).expect("the walk starts there").to_owned();
                files.extend(source.is_file().then_some((source, relative)));
            }
        }
        Ok(files)
    }

    pub(super) fn digest_of_copies(&self, config: &Config) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        for (source, relative) in self.copies(config)? {
            let content =
                fs::File::open(&source).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
            hasher.update(relative.as_os_str().as_encoded_bytes());
            hasher.update(content.context(format_args!("could not read {}", source.display()))?.as_bytes());
        }
        Ok(hasher.finalize().to_string())
    }

    /// Copies them into `dir`, wherever `may_replace` allows or nothing is in the way.
    pub fn copy_into(&self, config: &Config, dir: &Path, may_replace: &dyn Fn(&str) -> bool) -> Result<()> {
        for (source, relative) in self.copies(config)? {
            let target = dir.join(&relative);
            let through_link = target.is_symlink() || is_behind_a_link(dir, &relative);
            if through_link || (target.exists() && !may_replace(&relative.to_string_lossy())) {
                continue;
            }
            let _ = fs::remove_file(&target);
            let copied = fs::create_dir_all(target.parent().unwrap_or(dir)).and_then(|()| fs::copy(&source, &target));
            copied.context(format_args!("could not copy {}", source.display()))?;
        }
        Ok(())
    }
}
