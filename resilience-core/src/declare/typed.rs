/// A `#[tool]` function, seen as something that a workflow calls with Rust values.
///
/// `Args` is the tuple of its parameters without `self` and `Context`, or a bare value for one.
/// `Signature` is always inferred: it only tells functions of different arities apart.
#[diagnostic::on_unimplemented(
    message = "this is not a `#[tool]` function that takes `{Args}`",
    note = "pass the tool's parameters as a tuple, without `self` and `Context`, or a bare value for one",
    note = "each parameter's type must implement `Serialize`"
)]
pub trait Typed<Args, Signature> {
    /// What a successful call returns.
    type Output;

    /// The tool's name.
    fn name(&self) -> &'static str;

    /// The arguments as a model would send them.
    fn encode(&self, args: Args) -> Result<String, serde_json::Error>;
}
