//! Judges a call without making it.

use super::{Tool, Toolbox};

impl Toolbox {
    /// The tool that a call would reach, or the feedback with which it would be turned away.
    #[doc(hidden)]
    pub fn admit(&self, name: &str, arguments: &str) -> Result<&Tool, String> {
        let resolved = self.0.names.resolve(name, self.limits());
        let mounted = &self.0.tools[resolved.map_err(|refusal| refusal.feedback)?.0];
        let read = mounted.read(arguments, self.limits()).map_err(|bug| bug.to_string())?;
        read.map(|_| &mounted.tool).map_err(|refusal| refusal.feedback)
    }
}
