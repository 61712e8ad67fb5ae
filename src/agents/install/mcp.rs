//! The MCP server's entry in each tool's settings. An entry that is there already is left as the user has it.

use jsonc_parser::cst::CstObject;
use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{Action, Files, json};
use crate::agents::Tool;
use crate::error::Result;

const NAME: &str = "esclusa";
const CALL_SECONDS: i64 = 600;
/// These run a worktree's code. Codex confines its commands by default but not its servers, so it uses the commands.
const RUN_THE_WORK: [&str; 3] = ["check", "propose", "update"];

/// Returns a remark for the person, if there is one.
pub(super) fn edit(files: &mut Files, tool: Tool, action: Action) -> Result<Option<String>> {
    let file = tool.mcp_file();
    let is_foreign = files.edit(file, |text| match tool {
        Tool::Codex => edit_toml(text, action),
        _ => json::edit(text, |settings| edit_json(settings, tool, action)),
    })?;
    Ok(is_foreign.then(|| format!("{file} has its own `{NAME}` server with another command, which was left as it is.")))
}

/// Returns whether the name is taken by an entry that is not ours.
fn edit_json(settings: &CstObject, tool: Tool, action: Action) -> Result<bool, String> {
    const SERVERS: &str = "mcpServers";
    let existing = settings.object_value(SERVERS).and_then(|servers| servers.get(NAME));
    match (existing, action) {
        (Some(_), _) if json::value_in(settings, SERVERS)[NAME]["command"] != NAME => return Ok(true),
        (Some(entry), Action::Uninstall) => {
            entry.remove();
            json::prune(settings, SERVERS);
        }
        (None, Action::Install) => {
            let timeout = CALL_SECONDS * 1000;
            let entry = match tool {
                Tool::Cursor => json!({"type": "stdio", "command": NAME, "args": ["mcp"]}),
                Tool::Copilot => {
                    json!({"type": "stdio", "command": NAME, "args": ["mcp"], "tools": ["*"], "timeout": timeout})
                }
                _ => json!({"command": NAME, "args": ["mcp"], "timeout": timeout}),
            };
            json::object_in(settings, SERVERS)?.append(NAME, json::input(entry));
        }
        _ => {}
    }
    Ok(false)
}

/// Returns whether the name is taken by an entry that is not ours.
fn edit_toml(text: &mut String, action: Action) -> Result<bool, String> {
    const SERVERS: &str = "mcp_servers";
    let mut settings = text.parse::<DocumentMut>().map_err(|error| error.to_string())?;
    let existing = settings.get(SERVERS).and_then(|servers| servers.get(NAME));
    let is_ours = existing.map(|entry| entry.get("command").and_then(Item::as_str) == Some(NAME));
    match (is_ours, action) {
        (Some(false), _) => return Ok(true),
        (Some(true), Action::Install) | (None, Action::Uninstall) => return Ok(false),
        (Some(true), Action::Uninstall) => {
            let entry = settings[SERVERS].as_table_like_mut().and_then(|servers| servers.remove(NAME));
            // Comments above our header belong to the user.
            let above = entry.as_ref().and_then(|entry| entry.as_table()?.decor().prefix()?.as_str()).unwrap_or("");
            let above =
                above.strip_suffix('\n').filter(|rest| rest.is_empty() || rest.ends_with('\n')).unwrap_or(above);
            settings.set_trailing(format!("{above}{}", settings.trailing().as_str().unwrap_or("")));
        }
        (None, Action::Install) => {
            let mut entry = Table::from_iter([
                ("command", value(NAME)),
                ("args", value(Array::from_iter(["mcp"]))),
                ("tool_timeout_sec", value(CALL_SECONDS)),
                ("disabled_tools", value(Array::from_iter(RUN_THE_WORK))),
            ]);
            if settings.get(SERVERS).is_none_or(Item::is_table) {
                // Last in the file, and below its closing comments, which would otherwise end up inside our table.
                let gap = if text.is_empty() { "" } else { "\n" };
                entry.decor_mut().set_prefix(format!("{}{gap}", settings.trailing().as_str().unwrap_or("")));
                entry.set_position(Some(isize::MAX));
                settings.set_trailing("");
            }
            let mut headless = Table::new();
            headless.set_implicit(true);
            let servers = settings.entry(SERVERS).or_insert(Item::Table(headless));
            let entry = if servers.is_table() { Item::Table(entry) } else { value(entry.into_inline_table()) };
            servers.as_table_like_mut().ok_or(format!("`{SERVERS}` is not a table"))?.insert(NAME, entry);
        }
    }
    *text = settings.to_string();
    Ok(false)
}
