#![allow(unused_variables)]

use resilience::{Before, Undo, Verdict, tool};

mod other {
    use super::*;

    pub async fn find_by_number(id: u32) -> Verdict<u8> {
        Verdict::CannotTell
    }

    pub async fn find_text(id: String) -> Verdict<String> {
        Verdict::CannotTell
    }

    pub async fn undo_text(id: String, undo: Undo<String>) {}

    pub fn done_with_text(id: String) -> Before<String> {
        Before::Go
    }

    pub fn judge_text(result: &String) -> Result<(), String> {
        Ok(())
    }

    pub fn amend_to_number(id: String) -> Option<u32> {
        None
    }

    pub fn classify_as_flag(error: &String) -> bool {
        true
    }

    pub fn decide_nothing(error: &resilience::ToolError) {}
}

#[tool(description = "d", verify = other::find_by_number)]
async fn a(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", verify = other::find_text)]
async fn b(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", compensate = other::undo_text)]
async fn c(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", before = other::done_with_text)]
async fn d(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", check = other::judge_text)]
async fn e(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", correct = other::amend_to_number)]
async fn f(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", classify = other::classify_as_flag)]
async fn g(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", on_error = other::decide_nothing)]
async fn h(id: String) -> Result<u8, String> {
    Ok(0)
}

#[tool(description = "d", verify = other::missing)]
async fn i(id: String) -> Result<u8, String> {
    Ok(0)
}

fn main() {}
