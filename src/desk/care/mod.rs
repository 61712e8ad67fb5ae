//! Looking after a repository: watching it, examining it, cleaning it, and leaving it.

mod overview;

pub use overview::{Dossier, Overview};
