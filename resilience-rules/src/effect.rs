/// What a tool does to the world, and so whether it may be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// A repeat is harmless, for example because the tool sends the idempotency key along.
    Idempotent,
    /// A repeat would happen twice.
    Write,
}

/// What a lost call without a key holds back, until it is known whether it happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// Every call of the tool, since models reword their calls.
    Tool,
    /// The identical call.
    Call,
    /// Nothing: the model hears that it may have happened, and decides. It suits a shell.
    None,
}
