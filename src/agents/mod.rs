//! Plugs esclusa into coding agents: their instructions, MCP settings and hooks.
