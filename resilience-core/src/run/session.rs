//! A run whose calls belong to no one task, such as the session of a server's client.

use super::{Run, Stop};
use crate::tool::Outcome;

impl Run {
    /// Like [`call`](Self::call), but a fatal outcome is only returned: the run is neither stopped
    /// nor rolled back.
    #[doc(hidden)]
    pub async fn call_alone(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        Ok(self.tool_step(name, arguments).await?.outcome)
    }
}
