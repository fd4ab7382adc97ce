use resilience::{Verdict, tool};

#[tool(description = "d", effect = read)]
async fn backup() {}

fn find() -> Verdict<()> {
    Verdict::CannotTell
}

fn undo() {}

fn amend() -> Option<()> {
    None
}

#[tool(description = "d", effect = write, retry = 3)]
async fn write_retried_blindly() {}

#[tool(description = "d", effect = write, fallback = [backup])]
async fn write_falls_back_blindly() {}

#[tool(description = "d", effect = idempotent, hedge = "1s")]
async fn hedged() {}

#[tool(description = "d", stale = "1h")]
async fn cached() {}

#[tool(description = "d", effect = read, verify = find, compensate = undo)]
async fn read_with_side_effect_hooks() {}

#[tool(description = "d", retry = 3)]
async fn send_email() {}

#[tool(description = "d", fallback = [backup])]
async fn lookup() {}

#[tool(description = "d", key = order)]
async fn unknown_key(order_id: String) -> String {
    order_id
}

#[tool(description = "d", approval, correct = amend)]
async fn approved_then_changed() {}

#[tool(description = "d", verify_compensation = find)]
async fn nothing_to_compensate() {}

#[tool(description = "d", effect = read, hold = call)]
async fn read_holds() {}

#[tool(description = "d", effect = idempotent, hold = none)]
async fn idempotent_loses_its_key() {}

#[tool(description = "d", hold = calls)]
async fn unknown_hold() {}

#[tool(description = "d", effect = write, key = [note, order_id], hold = tool)]
async fn always_has_a_key(note: Option<String>, order_id: &str) -> String {
    note.unwrap_or_default() + order_id
}

fn main() {}
