//! What people and agents ask of the shared remote.
