//! Tools and agents that survive failure.
