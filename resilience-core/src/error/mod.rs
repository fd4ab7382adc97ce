//! Failures, their classification, and what may be said about them.
