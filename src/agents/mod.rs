//! Plugs esclusa into coding agents: their instructions, MCP settings and hooks.

pub mod command;
pub mod hook;
pub mod install;
mod tool;

pub use tool::Tool;
