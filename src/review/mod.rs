//! The fresh reviewer: its prompt, its presets and its verdict.
