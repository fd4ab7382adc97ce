//! Where a journal is, and how it is opened.

use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use resilience::mcp::proxy::Config;
use resilience::{Journal, postgres, sqlite};

use crate::Result;

/// How long a database may fail before a command gives up.
const PATIENCE: Duration = Duration::from_secs(3);

fn as_url(place: &Path) -> Option<&str> {
    let text = place.to_str()?;
    let (scheme, _) = text.trim_start().split_once("://")?;
    scheme.to_lowercase().starts_with("postgres").then_some(text)
}

/// The journal of every proxy that is given no other.
fn of_proxies() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .map_err(|_| "there is no home folder for the journal; name one with `--journal`")?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("resilience/proxy.db"))
}

/// Opens a journal that exists. The word `proxy`, or a proxy's file, stands for that proxy's.
pub(crate) async fn open(typed: &Path) -> Result<Journal> {
    let place = match Config::is_one(typed) && as_url(typed).is_none() {
        true => Config::journal_in(typed)?.map_or_else(of_proxies, Ok)?,
        false if typed == Path::new("proxy") && !typed.is_file() => of_proxies()?,
        false => typed.to_owned(),
    };
    Ok(match as_url(&place) {
        Some(url) => postgres::Options::new().existing().patience(PATIENCE).connect(url).await?,
        None => sqlite::open_existing(place).await?,
    })
}

/// Opens a proxy's journal, which need not exist yet.
pub(crate) async fn create(stated: Option<&Path>) -> Result<Journal> {
    let place = stated.map_or_else(of_proxies, |stated| Ok(stated.to_owned()))?;
    if let Some(url) = as_url(&place) {
        return Ok(postgres::Options::new().connect(url).await?);
    }
    if let Some(folder) = place.parent() {
        std::fs::create_dir_all(folder).map_err(|error| {
            format!(
                "cannot create {}: {error}; name another journal with `--journal`",
                folder.display()
            )
        })?;
    }
    Ok(sqlite::open(place).await?)
}
