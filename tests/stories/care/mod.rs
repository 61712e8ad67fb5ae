//! The person's side: the screen, set-up, upkeep and the conventions of a command line.

mod clean;
mod conventions;
mod doctor;
mod init;
mod picture;
mod revert;
mod screen;
mod stats;
mod uninstall;
