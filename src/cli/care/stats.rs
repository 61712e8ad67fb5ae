use std::time::Duration;

use anstyle::Style;

use crate::cli::console::{self, BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use crate::cli::{Context, render};
use crate::desk::care::{Spread, Stats};
use crate::error::{Exit, Result};
use crate::text;

const BAR: usize = 16;

/// Show how proposals end, where the waiting goes, and what each step costs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa stats\n  esclusa stats --json")]
pub struct Args {}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let stats = context.desk()?.stats()?;
        context.answer(&stats, || {
            let parts = [Some(summary(&stats)), bounces(&stats), waiting(&stats), steps(&stats)];
            console::say(parts.into_iter().flatten().collect::<Vec<_>>().join("\n"));
        });
        Ok(Exit::Done)
    }
}

fn time(seconds: f64) -> String {
    text::duration(Duration::from_secs_f64(seconds))
}

fn plain(words: impl ToString) -> render::Cell {
    (text::line(&words.to_string()), Style::new())
}

/// In eighths of a column, and never empty for a value above zero.
fn bar(value: f64, most: f64) -> String {
    let eighths = (value / most * (8 * BAR) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn summary(stats: &Stats) -> String {
    if stats.ended.is_empty() {
        return "No proposal has ended yet.\n".to_owned();
    }
    let mut ended: Vec<_> = stats.ended.iter().collect();
    ended.sort_by_key(|(state, count)| (**state != "landed", std::cmp::Reverse(**count)));
    let counts: Vec<_> = ended.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let (days, most) = (&stats.landings_by_day, stats.landings_by_day.iter().copied().max().unwrap_or(0));
    let level = |count: &usize| ["·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][(count * 8).div_ceil(most.max(1))];
    format!(
        "{}, {} open\n\n{}\n{}  {} today, {most} at most\n",
        paint(BOLD, counts.join(", ")),
        stats.open,
        paint(DIM, format!("LANDINGS, LAST {} DAYS", days.len())),
        paint(GREEN, days.iter().map(level).collect::<String>()),
        days.last().unwrap_or(&0),
    )
}

fn bounces(stats: &Stats) -> Option<String> {
    let most = *stats.bounces.values().max()? as f64;
    let mut causes: Vec<_> = stats.bounces.iter().collect();
    causes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let rows =
        causes.into_iter().map(|(cause, count)| vec![plain(cause), plain(count), (bar(*count as f64, most), RED)]);
    Some(render::table(&["BOUNCED FOR", "TIMES", ""], rows.collect()))
}

fn waiting(stats: &Stats) -> Option<String> {
    let waiting = stats.waiting.as_ref()?;
    let most = waiting.person.total_seconds.max(waiting.line.total_seconds);
    let row = |whom: &str, spread: &Spread| {
        let times =
            [spread.median_seconds, spread.p90_seconds, spread.total_seconds].map(|seconds| plain(time(seconds)));
        [&[plain(whom)], &times[..], &[(bar(spread.total_seconds, most), YELLOW)]].concat()
    };
    let rows = vec![row("approval", &waiting.person), row("line and gate", &waiting.line)];
    Some(render::table(&["WAITED FOR", "MEDIAN", "9 IN 10", "IN ALL", ""], rows))
}

fn steps(stats: &Stats) -> Option<String> {
    let mut steps: Vec<_> = stats.steps.iter().collect();
    steps.sort_by(|(_, one), (_, other)| other.total_seconds.total_cmp(&one.total_seconds));
    let most = steps.first()?.1.total_seconds;
    let rows = steps.iter().map(|(name, step)| {
        vec![
            plain(name),
            plain(step.runs),
            plain(step.failures),
            (step.flaky.to_string(), if step.flaky > 0 { YELLOW.bold() } else { Style::new() }),
            plain(step.reused),
            plain(time(step.total_seconds / step.runs.max(1) as f64)),
            plain(time(step.total_seconds)),
            (bar(step.total_seconds, most), CYAN),
        ]
    });
    let table = render::table(&["STEP", "RUNS", "RED", "FLAKY", "REUSED", "MEAN", "IN ALL", ""], rows.collect());
    let saved: f64 = steps.iter().map(|(_, step)| step.saved_seconds).sum();
    Some(if saved > 0.0 { format!("{table}\nReused passes saved {}.\n", time(saved)) } else { table })
}
