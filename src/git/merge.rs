//! Merging two commits without touching any checkout.

use std::path::Path;

use super::command::{failure, fields};
use super::{Git, Repo};
use crate::error::{Error, Result};
use crate::queue::Oid;
use crate::text;

#[derive(Debug)]
pub struct Merge {
    /// With conflicts, this tree holds conflict markers.
    pub tree: Oid,
    pub clean: bool,
    pub conflicts: Vec<String>,
    /// Paths that both sides changed. Only for these can attributes or submodules matter.
    pub contested: Vec<String>,
}

/// Where a merge runs.
#[derive(Clone, Copy)]
pub struct MergeSite<'a> {
    /// git reads attributes and runs merge drivers here, so it must be empty or a clean checkout of our side.
    pub dir: &'a Path,
    /// Takes the new objects, so that the repository is not written to.
    pub scratch_objects: Option<&'a Path>,
}

impl Repo {
    pub fn merge(&self, site: MergeSite<'_>, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let git = Git::at(site.dir).env("GIT_DIR", &self.common).env("GIT_WORK_TREE", site.dir);
        let git = match site.scratch_objects {
            Some(scratch) => git
                .env("GIT_OBJECT_DIRECTORY", scratch)
                .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.quoted_object_store()),
            None => git.durable(),
        };
        let settings = [
            "core.bare=false",
            "merge.default=text",
            "merge.renames=true",
            "merge.renormalize=false",
            "core.fsmonitor=false",
        ];
        let git = settings.iter().fold(git, Git::config).env("GIT_INDEX_FILE", site.dir.join(".git/no-index"));
        let output = git
            .args(["merge-tree", "--write-tree", "-z", "--name-only", "--messages"])
            .args([ours, theirs])
            .output_among(&[0, 1])?;
        let mut fields = fields(&output.stdout).map(|field| String::from_utf8_lossy(field).into_owned());
        // Exit 1 means a conflict only if a tree was printed.
        let tree = fields.next().as_deref().and_then(Oid::parse).ok_or_else(|| failure("merge-tree", &output))?;
        let mut conflicts: Vec<_> = fields.by_ref().take_while(|path| !path.is_empty()).collect();
        let mut contested = Vec::new();
        // Each message is a count, that many paths, a type and a sentence.
        while let Some(count) = fields.next().and_then(|count| count.parse().ok()) {
            contested.extend(fields.by_ref().take(count));
            fields.nth(1);
        }
        let clean = output.status.success();
        if !clean && conflicts.is_empty() {
            conflicts.clone_from(&contested);
        }
        let said = text::plain(&output.stderr);
        let broke = ["not found", "No such file", "Permission denied", "No space left", "unable to", "died of"];
        match said.lines().find(|line| !clean && broke.iter().any(|sign| line.contains(sign))) {
            // git reports a merge driver that could not run as a conflict.
            Some(line) => {
                Err(Error::new(format!("git could not merge: {line}")).hint("fix that, then run `esclusa resume`"))
            }
            None => Ok(Merge { tree, clean, conflicts, contested }),
        }
    }

    /// In the quoting of git's alternates, where a colon or a newline would end the path.
    pub(super) fn quoted_object_store(&self) -> String {
        c_quoted(&self.common.join("objects"))
    }
}

/// A path as git reads it from a line.
pub fn c_quoted(path: &Path) -> String {
    use std::os::unix::ffi::OsStrExt;
    let escaped = path.as_os_str().as_bytes().iter().map(|&byte| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
