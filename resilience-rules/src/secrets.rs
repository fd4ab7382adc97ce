/// What becomes of the secrets in a tool's results, and of the placeholders in its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Secrets {
    /// The default: the model reads placeholders, and a call that sends one back is refused.
    Hide,
    /// The tool gets the secret behind each placeholder that this conversation was shown.
    Restore,
    /// The model reads the tool's results as they are, apart from registered secrets.
    Show,
}
