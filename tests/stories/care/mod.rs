//! The person's side: the screen, set-up, upkeep and the conventions of a command line.

mod picture;
mod screen;
