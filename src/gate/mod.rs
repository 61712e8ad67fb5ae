//! Slots, steps and passes: building a candidate and judging it.

mod agenda;
mod candidate;
mod ci;
mod command;
mod copies;
mod definition;
mod environment;
mod excerpt;
mod in_place;
mod isolation;
mod junit;
mod originals;
mod run;
mod schedule;
mod scripts;
mod setup;
mod site;
mod slot;

pub use agenda::is_selected;
pub use definition::Definition;
pub use environment::Secrets;
pub use run::{Host, Run};
pub use site::Site;
pub use slot::Slot;
