//! What plugs agents in: early warning of conflicts, and what hooks ask.
