use super::console::{self, DIM, paint};
use super::{Context, names, render};
use crate::desk::explain;
use crate::error::{Exit, Result};
use crate::text;

/// Show one proposal: where it stands, why, and what to do next
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa show 3\n  esclusa show agent/report --json")]
pub struct Args {
    /// A number or a branch
    #[arg(add = names::open_proposals())]
    id: String,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let view = context.desk()?.show(&self.id)?;
        context.answer(&view, || {
            let facts = [
                ("title", Some(view.title.clone())),
                ("commit", Some(view.commit.to_string())),
                ("author", Some(view.author.clone())),
                ("proposed", Some(format!("{} ago", render::age(view.proposed_at)))),
                ("place", view.place.map(|place| place.to_string())),
                ("approved", view.approved_by.clone()),
            ];
            let fact = |(name, value): (&str, Option<String>)| {
                Some(format!("{} {}\n", paint(DIM, format!("{name:<8}")), text::line(&value?)))
            };
            let facts: String = facts.into_iter().filter_map(fact).collect();
            let headline = paint(render::style_of(view.state).bold(), explain::headline(&view));
            let next = explain::next_step(&view).map(|next| console::hint(&next)).unwrap_or_default();
            console::say(format!("{headline}\n{facts}{}{}{next}", render::steps(&view.steps), explain::details(&view)));
        });
        Ok(Exit::Done)
    }
}
