//! Reads objects through one long-lived git, since starting git costs more than most reads.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex};

use super::Git;
use crate::error::{Context, Error, Result};
use crate::queue::{Oid, Tip};

/// Remembered tree entries, at about 150 bytes each.
const CACHED_ENTRIES: usize = 80_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    pub fn is_tree(&self) -> bool {
        self.mode == 0o40000
    }

    pub fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    pub fn is_executable(&self) -> bool {
        self.mode == 0o100_755
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// "Name <address>".
    pub author: String,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

type Listing = Arc<Vec<(String, Entry)>>;

pub struct Objects {
    git_dir: PathBuf,
    reader: Mutex<Option<Reader>>,
    trees: Mutex<(HashMap<Oid, Listing>, usize)>,
}

struct Reader {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

struct Found {
    oid: Oid,
    size: usize,
    bytes: Vec<u8>,
}

impl Objects {
    pub(super) fn new(git_dir: PathBuf) -> Self {
        Self { git_dir, reader: Mutex::default(), trees: Mutex::default() }
    }

    fn ask(&self, verb: &str, name: &str) -> Result<Option<Found>> {
        let mut guard = self.reader.lock().expect("no reader panics");
        // Taken out meanwhile, so that a git that failed is replaced next time.
        let mut reader = match guard.take() {
            Some(reader) => reader,
            None => self.start()?,
        };
        let found = reader.ask(verb, name).context(format_args!("git could not read {name}"))?;
        *guard = Some(reader);
        Ok(found)
    }

    fn start(&self) -> Result<Reader> {
        let git = Git::at(&self.git_dir).env("GIT_DIR", &self.git_dir).args(["cat-file", "--batch-command"]);
        let spawned = git.into_command().stdin(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.context("could not run git")?;
        Ok(Reader { answers: BufReader::new(child.stdout.take().expect("piped")), child })
    }

    /// The object that a full ref name or an id stands for.
    pub fn find(&self, name: &str) -> Result<Option<Oid>> {
        if name.contains('\n') { Ok(None) } else { Ok(self.ask("info", name)?.map(|found| found.oid)) }
    }

    pub fn has(&self, oid: &Oid) -> Result<bool> {
        Ok(self.find(oid.as_str())?.is_some())
    }

    pub fn size(&self, oid: &Oid) -> Result<usize> {
        Ok(self.ask("info", oid.as_str())?.ok_or_else(|| missing(oid))?.size)
    }

    pub fn read(&self, oid: &Oid) -> Result<Vec<u8>> {
        Ok(self.ask("contents", oid.as_str())?.ok_or_else(|| missing(oid))?.bytes)
    }

    /// The text of a file of at most `limit` bytes. `None` for anything else.
    pub fn text(&self, entry: &Entry, limit: usize) -> Result<Option<String>> {
        if entry.is_tree() || entry.is_submodule() || self.size(&entry.oid)? > limit {
            return Ok(None);
        }
        Ok(Some(crate::text::decode(&self.read(&entry.oid)?)))
    }

    pub fn commit(&self, oid: &Oid) -> Result<Commit> {
        let bytes = self.read(oid)?;
        let whole = String::from_utf8_lossy(&bytes);
        let (headers, message) = whole.split_once("\n\n").unwrap_or((&whole, ""));
        let values = |name: &'static str| headers.lines().filter_map(move |line| line.strip_prefix(name));
        let author = values("author ").next().unwrap_or_default();
        Ok(Commit {
            tree: values("tree ").find_map(Oid::parse).ok_or_else(|| Error::new(format!("{oid} is not a commit")))?,
            parents: values("parent ").filter_map(Oid::parse).collect(),
            author: author[..author.rfind('>').map_or(0, |end| end + 1)].to_owned(),
            message: message.to_owned(),
        })
    }

    pub fn tip(&self, commit: &Oid) -> Result<Tip> {
        Ok(Tip::plain(commit.clone(), self.commit(commit)?.tree))
    }

    /// What is directly in a tree.
    pub fn list(&self, tree: &Oid) -> Result<Listing> {
        if let Some(listing) = self.trees.lock().expect("no reader panics").0.get(tree) {
            return Ok(listing.clone());
        }
        let parsed = parse_tree(&self.read(tree)?, tree.as_str().len() / 2);
        let listing = Arc::new(parsed.ok_or_else(|| Error::new(format!("{tree} is not a tree")))?);
        let mut cache = self.trees.lock().expect("no reader panics");
        if cache.1 > CACHED_ENTRIES {
            *cache = Default::default();
        }
        cache.1 += listing.len();
        cache.0.insert(tree.clone(), listing.clone());
        Ok(listing)
    }

    pub fn entry(&self, tree: &Oid, path: &str) -> Result<Option<Entry>> {
        let mut current = Entry { mode: 0o40000, oid: tree.clone() };
        for part in path.split('/').filter(|part| !part.is_empty()) {
            if !current.is_tree() {
                return Ok(None);
            }
            match self.list(&current.oid)?.iter().find(|(name, _)| name == part) {
                Some((_, entry)) => current = entry.clone(),
                None => return Ok(None),
            }
        }
        Ok(Some(current))
    }

    /// Visits each entry with its path, and enters a folder if `visit` says so.
    pub fn walk(&self, tree: &Oid, visit: &mut dyn FnMut(&str, &Entry) -> bool) -> Result<()> {
        let mut open = vec![(String::new(), tree.clone())];
        while let Some((mut path, tree)) = open.pop() {
            let folder = path.len();
            for (name, entry) in self.list(&tree)?.iter() {
                path.truncate(folder);
                path.push_str(name);
                if visit(&path, entry) && entry.is_tree() {
                    open.push((format!("{path}/"), entry.oid.clone()));
                }
            }
        }
        Ok(())
    }
}

impl Reader {
    fn ask(&mut self, verb: &str, name: &str) -> std::io::Result<Option<Found>> {
        self.child.stdin.as_mut().expect("piped").write_all(format!("{verb} {name}\n").as_bytes())?;
        let mut header = String::new();
        if self.answers.read_line(&mut header)? == 0 {
            return Err(std::io::Error::other("the repository may be damaged; `git fsck` can tell"));
        }
        let words: Vec<_> = header.split_whitespace().collect();
        let [oid, _, size] = words[..] else { return Ok(None) };
        let (Some(oid), Ok(size)) = (Oid::parse(oid), size.parse()) else { return Ok(None) };
        let mut bytes = Vec::new();
        if verb == "contents" {
            bytes.resize(size + 1, 0);
            self.answers.read_exact(&mut bytes)?;
            bytes.pop();
        }
        Ok(Some(Found { oid, size, bytes }))
    }
}

fn missing(oid: &Oid) -> Error {
    Error::new(format!("the repository lacks the object {oid}"))
}

/// Each entry is the mode in octal, a space, the name, a zero byte and the raw id.
fn parse_tree(mut bytes: &[u8], id_length: usize) -> Option<Vec<(String, Entry)>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let end = bytes.iter().position(|&byte| byte == 0)?;
        let header = String::from_utf8_lossy(&bytes[..end]);
        let (mode, name) = header.split_once(' ')?;
        let (id, rest) = bytes[end + 1..].split_at_checked(id_length)?;
        entries.push((name.to_owned(), Entry { mode: u32::from_str_radix(mode, 8).ok()?, oid: Oid::from_bytes(id) }));
        bytes = rest;
    }
    Some(entries)
}
