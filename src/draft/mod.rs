//! Drafts an `esclusa.toml` from what a project has.
