//! Gating ahead, reuse, overlap, groups and blame.
