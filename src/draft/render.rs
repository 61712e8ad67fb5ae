//! Writes a draft as TOML for a person to read.

use super::{Draft, Step};
use crate::text;

const HEADER: &str = "\
# The gate: a branch lands only if every step passes on the merged result.
# Steps run in a clean checkout, and must not change tracked files.
# Add `parallel = true` to a step that shares no port, database or file with another.
";

pub fn file(draft: &Draft) -> String {
    let mut blocks = vec![HEADER.to_owned()];
    if !draft.env.is_empty() {
        let lines = draft.env.iter().map(|(name, variable)| {
            let remark = if variable.comment.is_empty() { String::new() } else { format!("  # {}", variable.comment) };
            format!("{name} = {}{remark}\n", string(&variable.value))
        });
        blocks.push(format!("[gate.env]\n{}", lines.collect::<String>()));
    }
    for (index, setup) in draft.setup.iter().enumerate() {
        let remark =
            if index == 0 { "# Each checkout installs its own dependencies, again when `paths` change.\n" } else { "" };
        blocks.push(format!("{remark}[[setup]]\nrun = {}\n{}", string(&setup.run), list("paths", &setup.paths)));
    }
    blocks.extend(draft.steps.iter().map(|known| step(draft, known)));
    blocks.join("\n")
}

fn step(draft: &Draft, step: &Step) -> String {
    let (needs, needs_off): (Vec<_>, Vec<_>) =
        step.needs.iter().cloned().partition(|need| draft.live_steps().any(|live| live.name == *need));
    let mut table = format!("[[step]]\nname = {}\nrun = {}\n", string(&step.name), string(&step.run));
    table += &list("needs", &needs);
    table += &commented(&list("needs", &needs_off));
    table += &list("paths", &step.paths);
    if step.parallel {
        table += "parallel = true\n";
    }
    for (key, value) in [("max_age", &step.max_age), ("junit", &step.junit)] {
        table.extend(value.iter().map(|value| format!("{key} = {}\n", string(value))));
    }
    match &step.off {
        Some(why) => commented(&format!("Switched off: {}\n{table}", text::fit(&text::line(why), 200))),
        None => commented(&step.comment) + &table,
    }
}

fn commented(lines: &str) -> String {
    lines.lines().map(|line| format!("# {line}\n")).collect()
}

/// Nothing for an empty list.
fn list(key: &str, items: &[String]) -> String {
    let items: Vec<_> = items.iter().map(|item| string(item)).collect();
    if items.is_empty() { String::new() } else { format!("{key} = [{}]\n", items.join(", ")) }
}

fn string(value: &str) -> String {
    toml::Value::from(value).to_string()
}
