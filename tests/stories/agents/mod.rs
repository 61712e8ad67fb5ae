//! Plugging agents in: review, early warning, MCP, hooks and sandboxes.
