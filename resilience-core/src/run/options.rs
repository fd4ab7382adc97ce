//! What the application says when it opens a run.

use crate::journal::Followers;
use crate::policy::Observer;
use crate::tool::CallerData;

#[derive(Default)]
pub(crate) struct RunOptions {
    pub(crate) id: Option<String>,
    pub(crate) scope: Option<String>,
    pub(crate) data: Option<CallerData>,
    pub(crate) observer: Option<Observer>,
    pub(crate) followers: Option<Followers>,
}
