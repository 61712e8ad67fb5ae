//! The person's desk: the screen, set-up, upkeep and conventions.
