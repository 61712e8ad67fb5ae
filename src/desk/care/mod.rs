//! Looking after a repository: health, cleaning up and figures.
