//! What a real desk has already: its accounts, a payment provider and a model.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use resilience::model::{Message, Reply, ScriptedModel};
use serde_json::json;

#[derive(Clone, Copy)]
pub(crate) struct Tenant {
    pub(crate) name: &'static str,
    pub(crate) approval_above_cents: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct User {
    pub(crate) name: &'static str,
    pub(crate) tenant: Tenant,
    pub(crate) is_manager: bool,
}

const ACME: Tenant = Tenant { name: "acme", approval_above_cents: 10_000 };
const GLOBEX: Tenant = Tenant { name: "globex", approval_above_cents: 50_000 };

const USERS: [User; 3] = [
    User { name: "ana", tenant: ACME, is_manager: true },
    User { name: "ben", tenant: ACME, is_manager: false },
    User { name: "gus", tenant: GLOBEX, is_manager: true },
];

/// A user's token is their name.
pub(crate) fn sign_in(authorization: &str) -> Option<User> {
    let token = authorization.strip_prefix("Bearer ")?;
    USERS.into_iter().find(|user| user.name == token)
}

pub(crate) async fn load_tenant(name: Option<String>) -> Result<Tenant, &'static str> {
    let tenant = [ACME, GLOBEX].into_iter().find(|tenant| name.as_deref() == Some(tenant.name));
    tenant.ok_or("there is no such tenant")
}

pub(crate) fn directory() -> io::Result<PathBuf> {
    let directory = std::env::temp_dir().join("resilience-support-desk");
    fs::create_dir_all(&directory).map(|()| directory)
}

fn payments() -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(directory()?.join("payments.txt"))
}

/// Pays whatever it is sent, however often. It answers a second later, which leaves time to kill the desk.
pub(crate) async fn pay(tenant: &Tenant, order: &str, cents: u64) -> io::Result<String> {
    let payment = format!("{} refunded {order}: {cents} cents", tenant.name);
    payments()?.write_all(format!("{payment}\n").as_bytes())?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(payment)
}

pub(crate) fn find_payment(tenant: &Tenant, order: &str) -> io::Result<Option<String>> {
    let (all, start) =
        (io::read_to_string(payments()?)?, format!("{} refunded {order}:", tenant.name));
    Ok(all.lines().find(|payment| payment.starts_with(&start)).map(str::to_owned))
}

/// Understands messages such as "Refund A-17 for $25", and repeats what the tool has said.
pub(crate) fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let reply = match request.messages.last() {
            Some(Message::Tool(result)) => Some(Reply::text(format!("Result: {}", result.text))),
            Some(Message::User { text, .. }) => refund_in(text),
            _ => None,
        };
        Ok(reply.unwrap_or_else(|| Reply::text("Which order shall I refund, and how much?")))
    })
}

fn refund_in(text: &str) -> Option<Reply> {
    let mut words = text.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '!', '?']));
    let order = words.clone().find(|word| word.contains('-'))?;
    let dollars: f64 = words.find_map(|word| word.strip_prefix('$')?.parse().ok())?;
    Some(Reply::call("refund", json!({"order": order, "cents": (dollars * 100.0).round() as u64})))
}
