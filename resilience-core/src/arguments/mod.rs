//! Reads what a model sent against the schema that it was shown.
