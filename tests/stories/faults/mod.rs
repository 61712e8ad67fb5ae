//! Crashes, the guard, and the hazards of real repositories.
