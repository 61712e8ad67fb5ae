//! Early warning: which worktrees and proposals already conflict with each other or with `stage`.
//!
//! Only work that changes the same paths is merged, and each answer is cached, so a search that runs out of time
//! gets further the next time.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trial_merge::TrialMerges;
use super::work::{Edits, Paths, Work};
use crate::desk::{Desk, Status};
use crate::error::Result;
use crate::gate::Site;
use crate::git::Worktree;
use crate::queue::{Id, Oid, Queue};
use crate::store::files::{self, Durability};
use crate::text;

const TIME: Duration = Duration::from_secs(1);
/// With a line this long, `status` has little time to spare.
const LONG_LINE: usize = 100;
const TIME_WITH_A_LONG_LINE: Duration = Duration::from_millis(10);
const CACHE_FILE: &str = "conflicts.json";
const MOST_CACHED: usize = 4000;

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    #[serde(flatten)]
    pub status: Status,
    pub conflicts: Conflicts,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Conflicts {
    pub found: Vec<Conflict>,
    /// Why there may be more. Null if everything was compared.
    pub cut_short: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Conflict {
    pub one: Party,
    /// `stage` has neither a proposal nor a worktree.
    pub other: Party,
    pub files: Vec<String>,
    /// False if both change these files, but no merge could be tried.
    pub certain: bool,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Party {
    /// Its branch; without one, its folder or commit.
    pub name: String,
    pub proposal: Option<Id>,
    pub worktree: Option<String>,
    /// It includes changes that are not committed.
    pub uncommitted: bool,
}

impl Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = text::line(&self.name);
        match self.proposal {
            Some(id) => write!(f, "proposal {id} ({name})"),
            None if self.uncommitted => write!(f, "{name} (uncommitted)"),
            None => f.write_str(&name),
        }
    }
}

impl Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.certain { "conflicts" } else { "may conflict" };
        write!(f, "{} {verb} with {} in {}", self.one, self.other, text::list(&self.files))
    }
}

impl Desk {
    /// The status with its early warning, which gets only a moment unless `thorough`.
    pub fn overview(&self, thorough: bool) -> Result<Overview> {
        let queue = self.tend()?;
        let time = if queue.open().count() > LONG_LINE { TIME_WITH_A_LONG_LINE } else { TIME };
        std::thread::scope(|scope| {
            let search = scope.spawn(|| Search::new(&self.site, &queue, (!thorough).then_some(time)).run());
            let status = self.status_of(&queue)?;
            Ok(Overview { status, conflicts: search.join().expect("the search does not panic") })
        })
    }
}

/// Answers from git, by a digest of the question.
#[derive(Default, Serialize, Deserialize)]
struct Answers {
    answers: HashMap<String, Vec<String>>,
}

struct Search<'a> {
    site: &'a Site,
    queue: &'a Queue,
    began: Instant,
    time: Option<Duration>,
    /// What earlier searches found out, and this one has not needed yet.
    unused: Answers,
    used: Answers,
    has_learnt: bool,
    merges: Option<Result<TrialMerges<'a>>>,
    /// What `stage` has changed since each fork.
    landed_since: HashMap<Oid, Paths>,
    conflicts: Conflicts,
}

impl<'a> Search<'a> {
    fn new(site: &'a Site, queue: &'a Queue, time: Option<Duration>) -> Self {
        Self {
            site,
            queue,
            began: Instant::now(),
            time,
            unused: files::read_cached(&site.cache.path(CACHE_FILE)).unwrap_or_default(),
            used: Answers::default(),
            has_learnt: false,
            merges: None,
            landed_since: HashMap::new(),
            conflicts: Conflicts::default(),
        }
    }

    /// A warning must never fail `status`, so what goes wrong is only reported.
    fn run(mut self) -> Conflicts {
        let mut compared = Vec::new();
        for work in self.all_work() {
            if self.is_out_of_time() {
                break;
            }
            match self.compare(&work, &compared) {
                Ok(paths) => compared.extend((!paths.0.is_empty()).then_some((work, paths))),
                Err(error) => self.give_up_on(&work.party, &error),
            }
        }
        if self.has_learnt && self.site.cache.claim().is_ok() {
            let answers = self.used.answers.into_iter().chain(self.unused.answers).take(MOST_CACHED).collect();
            let _ = files::write_json(&self.site.cache.path(CACHE_FILE), &Answers { answers }, Durability::Cached);
        }
        self.conflicts
    }

    fn give_up_on(&mut self, what: &dyn Display, why: &dyn Display) {
        self.conflicts
            .cut_short
            .get_or_insert_with(|| text::line(&format!("could not look for conflicts in {what}: {why}")));
    }

    fn is_out_of_time(&mut self) -> bool {
        let is_late = self.time.is_some_and(|time| self.began.elapsed() > time);
        if is_late && self.conflicts.cut_short.is_none() {
            self.note_lateness();
        }
        is_late
    }

    fn note_lateness(&mut self) {
        self.conflicts.cut_short =
            Some("the search for conflicts was cut short; `esclusa status --all-conflicts` finishes it".to_owned());
    }

    /// Worktrees first: the gate finds the conflicts of proposals anyway.
    fn all_work(&mut self) -> Vec<Work> {
        let mut proposals: Vec<_> = self.queue.open().map(Work::of_proposal).collect();
        let mut all = Vec::new();
        for work in self.worktrees() {
            let is_it = |proposal: &&mut Work| work.edits.is_none() && proposal.commit == work.commit;
            match proposals.iter_mut().find(is_it) {
                Some(proposal) => proposal.party.worktree = work.party.worktree,
                None => all.push(work),
            }
        }
        all.extend(proposals);
        all
    }

    fn worktrees(&mut self) -> Vec<Work> {
        let (repo, stage) = (&self.site.repo, &self.queue.head.stage_branch);
        let mut live = repo.worktrees().unwrap_or_else(|error| {
            self.give_up_on(&"worktrees", &error);
            Vec::new()
        });
        live.retain(|worktree| !worktree.bare && worktree.branch.as_ref() != Some(stage) && repo.owns(&worktree.path));
        // Reading files is never cached, so it may not take all of the time, or merging might never get any.
        let (began, time) = (self.began, self.time);
        let in_time = || time.is_none_or(|time| began.elapsed() < time * 3 / 4);
        let read = in_parallel(&live, |worktree| in_time().then(|| Edits::read(repo, worktree)));
        let work = |(worktree, edits): (&Worktree, Option<Result<_>>)| {
            match &edits {
                None => self.note_lateness(),
                Some(Err(error)) => self.give_up_on(&worktree.path.display(), error),
                Some(Ok(_)) => {}
            }
            Work::of_worktree(worktree, edits.and_then(Result::ok).flatten())
        };
        live.iter().zip(read).filter_map(work).collect()
    }

    /// Compares `work` with `stage` and with all `earlier` work. Returns the paths that it changes.
    fn compare(&mut self, work: &Work, earlier: &[(Work, Paths)]) -> Result<Paths> {
        let tip = self.queue.tip();
        let Some(fork) = self.fork_of(work)? else { return Ok(Paths::default()) };
        let mut paths = self.changes(&fork, &work.commit)?;
        paths.0.extend(work.edits.iter().flat_map(|edits| edits.paths.clone()));
        if paths.0.is_empty() {
            return Ok(paths);
        }
        if !self.landed_since.contains_key(&fork) {
            self.landed_since.insert(fork.clone(), self.changes(&fork, &tip.commit)?);
        }
        let party = Party { name: self.queue.head.stage_branch.clone(), ..Party::default() };
        let stage = Work { party, commit: tip.ancestry.clone(), base: None, edits: None };
        self.merge(work, &stage, paths.shared_with(&self.landed_since[&fork]), |_| true);
        // A branch's new commit replaces its proposal, so the two never meet.
        for (other, theirs) in earlier.iter().filter(|(other, _)| other.party.name != work.party.name) {
            if self.is_out_of_time() {
                break;
            }
            // In other files, one of them conflicts only with the part of `stage` that the other has.
            self.merge(other, work, paths.shared_with(theirs), |file| paths.touches(file) && theirs.touches(file));
        }
        Ok(paths)
    }

    /// `None` for unrelated history, such as a branch of generated pages.
    fn fork_of(&mut self, work: &Work) -> Result<Option<Oid>> {
        let (repo, stage) = (&self.site.repo, &self.queue.tip().ancestry);
        if let Some(known) = work.base.as_ref().or((work.commit == *stage).then_some(stage)) {
            return Ok(Some(known.clone()));
        }
        let found = self.recall(&format!("fork {stage} {}", work.commit), |_| {
            Ok(repo.merge_base(stage, &work.commit)?.iter().map(Oid::to_string).collect())
        })?;
        Ok(found.first().and_then(|fork| Oid::parse(fork)))
    }

    fn changes(&self, from: &Oid, to: &Oid) -> Result<Paths> {
        let repo = &self.site.repo;
        if from == to {
            return Ok(Paths::default());
        }
        let changes = repo.changes(&repo.objects.commit(from)?.tree, &repo.objects.commit(to)?.tree)?;
        Ok(Paths(changes.into_iter().map(|change| change.path).collect()))
    }

    fn merge(&mut self, one: &Work, other: &Work, shared: Vec<String>, counts: impl Fn(&str) -> bool) {
        if shared.is_empty() {
            return;
        }
        let (site, tree) = (self.site, &self.queue.tip().tree);
        let merged = self.recall(&format!("merge {} {}", one.version(), other.version()), |search| {
            let merges = search.merges.get_or_insert_with(|| TrialMerges::new(site, tree));
            merges.as_mut().map_err(|error| error.clone())?.conflicts(one, other)
        });
        let certain = merged.is_ok();
        let mut files = merged.unwrap_or(shared);
        // git moves a file that is in a folder's way to `NAME~COMMIT`.
        for file in &mut files {
            let moved = file.rsplit_once('~').filter(|(_, commit)| Oid::parse(commit).is_some());
            file.truncate(moved.map_or(file.len(), |(name, _)| name.len()));
        }
        files.retain(|file| counts(file));
        if !files.is_empty() {
            self.conflicts.found.push(Conflict { one: one.party.clone(), other: other.party.clone(), files, certain });
        }
    }

    fn recall(&mut self, question: &str, ask: impl FnOnce(&mut Self) -> Result<Vec<String>>) -> Result<Vec<String>> {
        let key = blake3::hash(question.as_bytes()).to_hex()[..20].to_owned();
        let answer = match self.unused.answers.remove(&key).or_else(|| self.used.answers.get(&key).cloned()) {
            Some(known) => known,
            None => ask(self).inspect(|_| self.has_learnt = true)?,
        };
        self.used.answers.insert(key, answer.clone());
        Ok(answer)
    }
}

/// `items.map(each)`, on all cores.
fn in_parallel<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let jobs = Mutex::new(items.iter().zip(&mut results));
    let next = || jobs.lock().expect("no holder panics").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(items.len()) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(item, result)| *result = Some(each(item))));
        }
    });
    results.into_iter().flatten().collect()
}
