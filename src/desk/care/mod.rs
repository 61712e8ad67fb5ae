//! Looking after a repository: watching it, examining it, cleaning it, and leaving it.

mod clean;
mod doctor;
mod overview;
mod prove;
mod spent;
mod stats;
mod tools;
mod uninstall;

pub use clean::{Clean, Cleaned, Litter};
pub use doctor::{Diagnosis, Health, diagnose, size};
pub use overview::{Dossier, Overview};
pub use prove::{Proof, Reaction};
pub use stats::{Spread, Stats};
pub use uninstall::Uninstalled;
