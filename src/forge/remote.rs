//! Fetching and pushing: with a time limit, without a prompt, and without credentials in what is reported.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::FILE;
use crate::error::{Context, Error, Result};
use crate::git::{Git, Repo, branch_ref};
use crate::process::{Cancel, Ended, Launch};
use crate::queue::Oid;
use crate::text;

/// For calls that move no objects.
const ASKING: Duration = Duration::from_secs(30);
const TRANSFER: Duration = Duration::from_secs(600);
/// Holds what was fetched, under the remote's own names.
const FETCHED: &str = "refs/esclusa/fetched/";
/// A shared connection that this ssh opened would end with it, under the others that use it.
const SSH: &str = "ssh -o BatchMode=yes -o ControlMaster=no -o ConnectTimeout=20 -o ServerAliveInterval=15";
const NO_PROMPT: [(&str, &str); 3] =
    [("GIT_ASKPASS", ""), ("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")];

/// One of the repository's git remotes.
#[derive(Clone)]
pub struct Remote {
    repo: Repo,
    name: String,
    /// It may hold a password.
    url: String,
    /// What a relative URL starts from.
    dir: PathBuf,
    has_own_ssh: bool,
}

impl Remote {
    pub fn open(repo: &Repo, name: &str, checkout: Option<PathBuf>) -> Result<Self> {
        let url = repo.git().args(["remote", "get-url", "--", name]).text().map_err(|_| {
            Error::new(format!("{FILE} names the remote {}, which this clone does not have", text::quoted(name)))
                .hint(format!("add it with `git remote add {} URL`", text::quoted(name)))
        })?;
        let has_own_ssh = ["GIT_SSH", "GIT_SSH_COMMAND"].iter().any(|name| std::env::var_os(name).is_some())
            || repo.setting("core.sshCommand")?.is_some();
        let dir = checkout.unwrap_or_else(|| repo.common.clone());
        Ok(Self { repo: repo.clone(), name: name.to_owned(), url, dir, has_own_ssh })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// Whether pushes go to another URL than fetches, which may be another repository.
    pub fn has_push_url(&self) -> bool {
        self.repo.git().args(["remote", "get-url", "--push", "--", &self.name]).text().is_ok_and(|url| url != self.url)
    }

    /// The refs that match these patterns, by their full names.
    pub fn list(&self, patterns: &[&str]) -> Result<BTreeMap<String, Oid>> {
        let git = self.git().args(["ls-remote", "--refs", "--", &self.name]).args(patterns);
        let listed = self.run("read", git, ASKING, &Cancel::default())?;
        let lines = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(lines.filter_map(|(oid, name)| Some((name.to_owned(), Oid::parse(oid)?))).collect())
    }

    /// Where a branch is now, with its objects fetched.
    pub fn branch(&self, branch: &str) -> Result<Option<Oid>> {
        let name = branch_ref(branch);
        self.list(&[&name])?.get(&name).map(|listed| self.obtain(&name, listed)).transpose()
    }

    /// Fetches the ref `name`, unless the last fetch of it brought `listed`. It may have moved on since the listing.
    pub fn obtain(&self, name: &str, listed: &Oid) -> Result<Oid> {
        // Flat, since a branch `a` that is gone would be in the way of a branch `a/b`.
        let own = format!("{FETCHED}{}", &blake3::hash(name.as_bytes()).to_hex()[..20]);
        if self.repo.objects.find(&own)?.as_ref() == Some(listed) {
            return Ok(listed.clone());
        }
        let _alone = crate::store::Store::new(&self.repo.common).exclusively("fetch")?;
        self.repo.remove_ref_lock(&own, None);
        let options = ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-maintenance"];
        let git = self.git().durable().arg("fetch").args(options).args(["--no-recurse-submodules", "--refmap=", "--"]);
        self.run("fetch from", git.arg(&self.name).arg(format!("+{name}:{own}")), TRANSFER, &Cancel::default())?;
        let fetched = self.repo.objects.find(&format!("{own}^{{commit}}"))?;
        let fetched =
            fetched.ok_or_else(|| Error::new(format!("{} on {} is no commit", text::line(name), self.name)))?;
        // A file that is still missing fails the run that needs it, and that says which.
        let _ = self.fetch_lfs_files(&fetched);
        Ok(fetched)
    }

    fn fetch_lfs_files(&self, commit: &Oid) -> Result<()> {
        let search = self.repo.git().args(["grep", "--quiet", "filter=lfs"]).arg(commit);
        if search.args(["--", "*.gitattributes"]).test()? {
            let git = self.git().args(["lfs", "fetch", "--include=", "--exclude=", &self.name]).arg(commit);
            self.run("fetch LFS files from", git, TRANSFER, &Cancel::default())?;
        }
        Ok(())
    }

    /// Moves the ref `name` to `to` only if it is at `from` (`None`: does not exist).
    /// After an error it may have moved all the same, which only reading it tells.
    pub fn swap(&self, name: &str, from: Option<&Oid>, to: &Oid, cancel: &Cancel) -> Result<()> {
        if self.repo.common.join("lfs/objects").is_dir() {
            // Git LFS relies on the pre-push hook, and hooks are off.
            self.run("push LFS files to", self.git().args(["lfs", "push", &self.name]).arg(to), TRANSFER, cancel)?;
        }
        let lease = format!("--force-with-lease={name}:{}", from.map_or("", Oid::as_str));
        let git = self.push().args([&lease, "--", &self.name, &format!("{to}:{name}")]);
        self.run("push to", git, TRANSFER, cancel).map(drop)
    }

    /// Only for refs that esclusa made for a moment. One that is gone already is no error.
    pub fn delete(&self, names: &[String]) -> Result<()> {
        let git = self.push().args(["--", &self.name]).args(names.iter().map(|name| format!(":{name}")));
        self.run("remove a scratch branch from", git, ASKING, &Cancel::default()).map(drop)
    }

    fn push(&self) -> Git {
        self.git().args(["push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"])
    }

    fn git(&self) -> Git {
        let settings = ["credential.interactive=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=60"];
        let git = settings.iter().fold(self.repo.git().without_hooks(), Git::config);
        let git = NO_PROMPT.iter().fold(git, |git, (name, value)| git.env(name, value));
        if self.has_own_ssh { git } else { git.env("GIT_SSH_COMMAND", SSH) }
    }

    fn run(&self, doing: &str, git: Git, limit: Duration, cancel: &Cancel) -> Result<String> {
        let command = git.into_command();
        let mut environment = own_environment();
        for (name, value) in command.get_envs() {
            let name = name.to_string_lossy().into_owned();
            match value {
                Some(value) => environment.insert(name, value.to_owned()),
                None => environment.remove(&name),
            };
        }
        let argv = [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect();
        capture(argv, &self.dir, &environment, limit, cancel)?.map_err(|said| {
            Error::new(format!("could not {doing} {}: {}", self.name, without_credentials(&said, &self.url)))
                .hint(format!("check that `git push --dry-run {}` works without a prompt, then try again", self.name))
        })
    }
}

/// Without git's tracing, which prints URLs and headers.
fn own_environment() -> BTreeMap<String, OsString> {
    let variables = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    variables.filter(|(name, _)| !name.starts_with("GIT_TRACE") && name != "GIT_CURL_VERBOSE").collect()
}

/// Runs a program with no terminal to ask on. Returns its output, or what it complained of.
fn capture(
    argv: Vec<OsString>,
    dir: &std::path::Path,
    environment: &BTreeMap<String, OsString>,
    limit: Duration,
    cancel: &Cancel,
) -> Result<Result<String, String>> {
    let private = || tempfile::NamedTempFile::new().context("could not make a temporary file");
    let (log, output) = (private()?, private()?);
    let launch = Launch::new(argv, dir, environment, log.path(), limit);
    let ended = Launch { output: Some(output.path()), ..launch }.run(cancel)?;
    let read = |file| std::fs::read(file).context("could not read a temporary file");
    Ok(match ended {
        Ended::Exited(0) => Ok(String::from_utf8_lossy(&read(&output)?).into_owned()),
        Ended::Exited(code) => {
            let said = text::plain(&read(&log)?);
            let lines = said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("hint:"));
            let lines: Vec<_> = lines.take(8).collect();
            Err(if lines.is_empty() { format!("it exited with {code}") } else { lines.join("\n") })
        }
        Ended::TimedOut => Err(format!("there was no answer in {}", text::duration(limit))),
        Ended::Cancelled => Err("it was cancelled".to_owned()),
    })
}

/// `said`, without the user and password of `url` or of any other URL in it.
fn without_credentials(said: &str, url: &str) -> String {
    let account = |word: &str| Some(word.split_once("://")?.1.rsplit_once('@')?.0.to_owned());
    let mut said = said.to_owned();
    for account in said.clone().split_whitespace().chain([url]).filter_map(account) {
        said = said.replace(&format!("{account}@"), "");
    }
    // A password with a slash in it is taken for a host and a path, and so is quoted in pieces.
    let account = account(url).unwrap_or_default();
    let pieces = account.split([':', '/', '@', '?', '#']).filter(|piece| piece.len() >= 6);
    text::fit(&pieces.fold(said, |said, piece| said.replace(piece, "[hidden]")), 1500)
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn no_part_of_an_account_is_repeated() {
        let url = "https://me:s3cret/piece2@example.com/a.git";
        let said = format!("cannot reach '{url}' or 'https://t0ken@example.com': bad port s3cret");
        assert_eq!(
            without_credentials(&said, url),
            "cannot reach 'https://example.com/a.git' or 'https://example.com': bad port [hidden]"
        );
    }
}
