use serde_json::json;

use crate::cli::console::{self, BOLD, GREEN, RED, YELLOW, paint};
use crate::cli::{Context, progress};
use crate::desk::care::{Diagnosis, Health, Proof, Reaction, diagnose};
use crate::error::{Exit, Result};
use crate::text;

/// Check git, the settings, the tools, the guard, the state and the disk
///
/// Each problem comes with its remedy. It exits with 1 on a fault, and with 0 if there are only warnings.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa doctor\n  esclusa doctor --prove")]
pub struct Args {
    /// Also prove that the gate can fail: break the sources in a slot, and expect red
    #[arg(long)]
    prove: bool,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let mut checks = diagnose(&context.dir, context.caller);
        let is_healthy = |checks: &[Diagnosis]| checks.iter().all(|check| check.health != Health::Fault);
        let (before, mut proof) = (checks.len(), None);
        if !context.json {
            checks.iter().for_each(|check| console::say(describe(check)));
        }
        if self.prove && is_healthy(&checks) {
            let desk = context.desk()?;
            let found = progress::watching(&[], None, |observer| desk.prove(observer));
            checks.push(judge(&found));
            proof = found.ok();
        }
        let healthy = is_healthy(&checks);
        context.answer(&json!({"healthy": healthy, "checks": checks, "proof": proof}), || {
            checks[before..].iter().for_each(|check| console::say(describe(check)));
        });
        Ok(if healthy { Exit::Done } else { Exit::Error })
    }
}

fn judge(found: &Result<Proof>) -> Diagnosis {
    let (health, message, remedy) = match found {
        Err(error) => (Health::Fault, error.message.clone(), error.hint.clone()),
        Ok(proof) => {
            let verdict = if proof.proven { "goes red" } else { "stays green" };
            let mut message = format!("the gate {verdict} with {} broken", text::count(proof.broken, "source file"));
            for step in &proof.steps {
                let words = match step.verdict {
                    Reaction::Red => "goes red",
                    Reaction::Green => "stays green",
                    Reaction::NotReached => "is not reached: what it needs goes red first",
                };
                message += &format!("\n  {} {words}", text::line(&step.name));
            }
            let remedy = "look for `|| true`, a filter that matches no test, `paths` that leave the sources out, \
                or a tool that reads another checkout";
            if proof.proven { (Health::Ok, message, None) } else { (Health::Fault, message, Some(remedy.to_owned())) }
        }
    };
    Diagnosis { topic: "proof", health, message, remedy }
}

fn describe(check: &Diagnosis) -> String {
    let mark = match check.health {
        Health::Ok => paint(GREEN, "✓"),
        Health::Warning => paint(YELLOW.bold(), "!"),
        Health::Fault => paint(RED.bold(), "✗"),
    };
    let words = [Some(text::visible(&check.message)), check.remedy.as_deref().map(console::hint)];
    let words = words.into_iter().flatten().collect::<Vec<_>>().join("\n").replace('\n', &format!("\n{:9}", ""));
    format!("{mark} {} {words}", paint(BOLD, format!("{:<6}", check.topic)))
}
