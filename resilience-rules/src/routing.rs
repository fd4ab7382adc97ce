/// What `route` picks a tool or a model by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// Health and latency. A result that fails `check` counts as a failure.
    Latency,
    /// What `check` and the application's scores say. Health and latency decide among equals.
    Quality,
}
