//! Work that outlasts a call. Clients give up after about a minute, so a call ends first and the next one resumes.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::watch;

use super::reply::Reply;
use crate::desk::{Observer, Snapshot};
use crate::error::{Error, Result};
use crate::process::Cancel;
use crate::queue::StepStatus;
use crate::text;

const LONGEST_CALL: u64 = 45;
/// `stage` moves on, so an answer that nobody fetched goes stale.
const KEPT_FOR: Duration = Duration::from_secs(600);

pub fn patience(seconds: Option<u64>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(LONGEST_CALL).min(LONGEST_CALL))
}

#[derive(Clone)]
enum Phase<T> {
    Running(String),
    Ended(Result<Reply<T>>, Instant),
}

#[derive(Clone)]
pub struct Job<T> {
    phase: watch::Receiver<Phase<T>>,
    pub cancel: Cancel,
}

impl<T: Clone + Send + Sync + 'static> Job<T> {
    pub fn start(work: impl FnOnce(Observer<'_>) -> Result<Reply<T>> + Send + 'static) -> Self {
        let (publish, phase) = watch::channel(Phase::Running("starting".to_owned()));
        let job = Self { phase, cancel: Cancel::default() };
        let cancel = job.cancel.clone();
        std::thread::spawn(move || {
            let show = |snapshot: &Snapshot| drop(publish.send(Phase::Running(progress(snapshot))));
            let reply = work(Observer { cancel, ..Observer::new(&show) });
            publish.send_replace(Phase::Ended(reply, Instant::now()));
        });
        job
    }

    /// Reports progress to the client until the job ends. If the time is up first, `Err` holds the last progress.
    pub async fn follow(
        &mut self,
        deadline: Instant,
        call: &RequestContext<RoleServer>,
    ) -> Result<Result<Reply<T>>, String> {
        let (mut said, mut count) = (String::new(), 0.0);
        loop {
            let phase = self.phase.borrow_and_update().clone();
            match phase {
                Phase::Ended(reply, _) => return Ok(reply),
                Phase::Running(now) if now == said => {}
                Phase::Running(now) => {
                    (said, count) = (now, count + 1.0);
                    if let Some(token) = call.meta.get_progress_token() {
                        let note = ProgressNotificationParam::new(token, count).with_message(said.clone());
                        let _ = call.peer.notify_progress(note).await;
                    }
                }
            }
            tokio::select! {
                changed = self.phase.changed() => if changed.is_err() {
                    return Ok(Err(Error::new("esclusa hit a bug of its own")));
                },
                () = tokio::time::sleep_until(deadline.into()) => return Err(said),
                () = call.ct.cancelled() => return Err(said),
            }
        }
    }

    fn is_stale(&self) -> bool {
        matches!(&*self.phase.borrow(), Phase::Ended(_, at) if at.elapsed() > KEPT_FOR)
    }
}

/// The jobs of one tool: at most one for each place, with the input that it was started on.
pub struct Jobs<T>(Mutex<HashMap<String, (String, Job<T>)>>);

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Jobs<T> {
    /// Follows the job at `place`. One that had another `input` is stopped, since its answer would mislead.
    pub async fn resume(
        &self,
        (place, input): (String, String),
        deadline: Instant,
        call: &RequestContext<RoleServer>,
        work: impl FnOnce(Observer<'_>) -> Result<Reply<T>> + Send + 'static,
    ) -> Result<Reply<T>> {
        let jobs = || self.0.lock().expect("no holder panics");
        let mut job = {
            let mut jobs = jobs();
            let is_void =
                |key: &String, (had, job): &mut (String, Job<T>)| job.is_stale() || (*key == place && *had != input);
            jobs.extract_if(is_void).for_each(|(_, (_, job))| job.cancel.cancel());
            jobs.entry(place.clone()).or_insert_with(|| (input, Job::start(work))).1.clone()
        };
        match job.follow(deadline, call).await {
            Ok(reply) => {
                jobs().retain(|_, (_, other)| !other.phase.same_channel(&job.phase));
                reply
            }
            Err(progress) => Ok(Reply::waiting(&progress)),
        }
    }
}

fn progress(snapshot: &Snapshot) -> String {
    let steps = snapshot.progress.runs.iter().flat_map(|run| &run.steps);
    let running: Vec<_> = steps.filter(|step| step.status == StepStatus::Running).map(|step| &step.name).collect();
    match running[..] {
        [] if snapshot.progress.reviewing.is_empty() => "waiting for the gate".to_owned(),
        [] => "a review is running".to_owned(),
        _ => format!("running {}", text::list(&running)),
    }
}
