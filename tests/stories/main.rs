//! Stories told with the real binary, real git and real processes, each in a world of its own.

mod agents;
mod care;
mod faults;
mod queue;
mod reference;
mod remote;
mod speed;
mod terminal;
mod world;
