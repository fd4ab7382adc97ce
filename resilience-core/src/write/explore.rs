//! Explores the gate.
