//! Has one proposal reviewed by a fresh process, in a private checkout of the trusted `stage`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crate::config::{Config, ReviewSettings};
use crate::error::{Context, Error, Result};
use crate::gate::{Secrets, Site, Slot};
use crate::process::{Cancel, Ended, Launch, hide};
use crate::queue::{Finding, Oid, Proposal, Review, Tip};
use crate::review::{self, Invocation, MAX_BYTES, REVIEWER_MARKER, Subject, Verdict};
use crate::text;

/// Claude Code's verbose output repeats every file that it read.
const OUTPUT_LIMIT: usize = 8 << 20;

pub(super) fn review(site: &Site, stage: &Tip, proposal: &Proposal, secrets: &Secrets, cancel: &Cancel) -> Review {
    let gate = site.definition(&stage.tree);
    let Some((config, settings)) =
        gate.as_ref().ok().and_then(|gate| Some((&gate.config, gate.config.review.as_ref()?)))
    else {
        return Verdict::none("the settings on stage name no reviewer".to_owned()).signed("reviewer");
    };
    let session = Session { site, stage, proposal, config, settings, secrets, cancel };
    session.judge().unwrap_or_else(|error| Verdict::none(error.in_full())).signed(settings.reviewer())
}

struct Session<'a> {
    site: &'a Site,
    stage: &'a Tip,
    proposal: &'a Proposal,
    config: &'a Config,
    settings: &'a ReviewSettings,
    secrets: &'a Secrets,
    cancel: &'a Cancel,
}

impl Session<'_> {
    fn judge(&self) -> Result<Verdict> {
        let (repo, proposal) = (&self.site.repo, self.proposal);
        // What would land, which also fits the files that the reviewer can open.
        let (from, to) = match self.site.candidate_of(self.stage, proposal) {
            Ok(candidate) => (&self.stage.commit, candidate.tree),
            Err(_) => (&proposal.base, proposal.commit.clone()),
        };
        // One byte over the limit is enough to be refused.
        let diff = repo.diff(&["--patch"], from, &to).first_bytes(MAX_BYTES as u64 + 1)?;
        let messages = proposal.commits.iter().rev().map(|commit| Ok(repo.objects.commit(commit)?.message));
        let messages: Vec<_> = messages.collect::<Result<_>>()?;
        let mut verdict = self.ask(&Subject { title: &proposal.title, messages: &messages, diff: &diff })?;

        let unread = self.binary_files(from, &to)?;
        if !unread.is_empty() {
            let message = format!("The reviewer was not shown these binary files: {}.", text::list(&unread));
            // One zero byte makes any script binary.
            if verdict.passes() && self.site.reviews_decide(self.stage) {
                return Ok(Verdict { findings: verdict.findings, ..Verdict::none(message + " It passed the rest.") });
            }
            verdict.findings.insert(0, Finding { file: None, line: None, severity: "warning".into(), message });
        }
        Ok(verdict)
    }

    fn binary_files(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let counts = self.site.repo.diff(&["--numstat", "-z", "--no-renames", "--diff-filter=d"], from, to).text()?;
        Ok(counts.split('\0').filter_map(|line| line.strip_prefix("-\t-\t")).map(str::to_owned).collect())
    }

    fn ask(&self, subject: &Subject<'_>) -> Result<Verdict> {
        self.site.cache.claim()?;
        let seat = Seat::take();
        let name = format!("review-{}", seat.0);
        let scratch = self.site.cache.path("reviews").join(&name);
        let invocation = Invocation::new(self.settings, subject, &scratch)?;
        let slot = Slot::take(self.site, &name)?;
        slot.switch(&self.stage.commit, &|_| false)?;

        let (input, log) = (scratch.join("prompt"), self.site.store.path(review::log_of(self.proposal.id)));
        let _ = fs::remove_dir_all(&scratch);
        let files = [(input.clone(), invocation.stdin), (log.clone(), String::new())];
        for (path, content) in files.into_iter().chain(invocation.files) {
            let written = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, content));
            written.context(format_args!("could not write {}", path.display()))?;
        }
        let (dir, masked) = (slot.dir(), review::pass_env(self.settings));
        let environment = self.environment(&dir, &masked)?;
        let launch = Launch {
            masked: &masked,
            input: Some(&input),
            locks: [Some(slot.lock()), None],
            ..Launch::new(invocation.argv, &dir, &environment, &log, self.settings.timeout.0)
        };
        let (code, output) = capture(launch, &scratch.join("answer"), self.cancel)?;
        let output = hide(output, &masked, &environment);
        review::read_verdict(self.settings.agent, code, output.as_bytes()).map_err(|error| {
            let said = text::plain(&fs::read(&log).unwrap_or_default());
            match said.lines().rfind(|line| code != 0 && !line.trim().is_empty()) {
                Some(last) => Error::new(format!("{error} ({})", text::fit(last.trim(), 300))),
                None => error,
            }
        })
    }

    /// The fixed environment of steps, with the reviewer's credentials in place of the gate's own variables.
    fn environment(&self, dir: &Path, credentials: &[String]) -> Result<BTreeMap<String, OsString>> {
        let mut config = self.config.clone();
        config.gate.env.clear();
        config.gate.pass_env = credentials.to_vec();
        let own = [
            (REVIEWER_MARKER, "1"),
            ("ESCLUSA_AGENT", "reviewer"),
            ("ESCLUSA_BASE", self.stage.commit.as_str()),
            ("ESCLUSA_CANDIDATE", self.proposal.commit.as_str()),
        ];
        self.site.environment(&config, self.secrets, dir, &own)
    }
}

/// The exit code and stdout. Through a pipe, so that a flood fills no disk and an echoed secret is never stored.
fn capture(launch: Launch<'_>, pipe: &Path, cancel: &Cancel) -> Result<(i32, String)> {
    const FAILED: &str = "could not read the reviewer's answer";
    nix::unistd::mkfifo(pipe, nix::sys::stat::Mode::S_IRWXU).context(FAILED)?;
    // Until this is closed, opening the pipe never blocks and reading it never ends.
    let held_open = File::options().read(true).write(true).open(pipe).context(FAILED)?;
    let (reader, stop, (answer, answered)) = (File::open(pipe).context(FAILED)?, cancel.child(), mpsc::channel());
    let flooded = stop.clone();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = reader.take(OUTPUT_LIMIT as u64 + 1).read_to_end(&mut bytes);
        if bytes.len() > OUTPUT_LIMIT {
            flooded.cancel();
        }
        answer.send(read.map(|_| bytes))
    });
    let timeout = humantime::format_duration(launch.timeout);
    let ended = Launch { output: Some(pipe), ..launch }.run(&stop)?;
    drop(held_open);
    // Only a process that could not be ended still holds the pipe.
    let bytes = answered.recv_timeout(Duration::from_secs(10)).context(FAILED)?.context(FAILED)?;
    match ended {
        _ if bytes.len() > OUTPUT_LIMIT => {
            Err(Error::new(format!("the reviewer printed more than the limit of {} MiB", OUTPUT_LIMIT >> 20)))
        }
        Ended::Exited(code) => Ok((code, text::decode(&bytes))),
        Ended::TimedOut => Err(Error::new(format!("the reviewer timed out after {timeout}"))),
        Ended::Cancelled => Err(Error::new("the review was interrupted")),
    }
}

/// The lowest number that no running review has, so that reviews never wait for each other's slot.
struct Seat(usize);

static SEATS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

impl Seat {
    fn take() -> Self {
        let mut taken = SEATS.lock().expect("no holder panics");
        Self((0..).find(|number| taken.insert(*number)).unwrap_or_default())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        SEATS.lock().expect("no holder panics").remove(&self.0);
    }
}
