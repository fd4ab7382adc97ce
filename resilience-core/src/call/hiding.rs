//! Hides the secrets in what a call gives the model, and meets the placeholders that come back.

use std::borrow::Cow;
use std::fmt;

use resilience_rules::Secrets;
use serde::{Deserialize, Serialize};

use super::request::Call;
use crate::cut;
use crate::output::Output;
use crate::secrets::{self, Findings, Issuer, Removed};
use crate::toolbox::{Candidate, Chain, Toolbox};

/// A result as the tool gave it, for a typed caller, where the model reads another text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Unhidden(pub(super) String);

impl fmt::Debug for Unhidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unhidden").finish_non_exhaustive()
    }
}

impl Toolbox {
    /// Puts placeholders into `output`, and returns its old text if that changed it.
    /// An `is_old` result may hold a secret that has been registered since.
    #[inline]
    pub(super) fn hide(
        &self,
        call: &Call<'_>,
        tool: &Candidate,
        output: &mut Output,
        is_old: bool,
    ) -> Option<Unhidden> {
        if is_old {
            output.removed = output.removed.take_newly_registered(&mut output.text);
        }
        let mut findings = Findings::new(&output.text, &output.removed);
        if tool.options.secrets != Some(Secrets::Show) {
            findings.add_recognised();
        }
        if findings.is_empty() {
            return None;
        }
        let keeps_values = !call.caller.is_anonymous && self.0.chains.iter().any(restores);
        let shown = findings.hide(issuer(call), output.is_json, keeps_values);
        output.removed = Removed::default();
        Some(Unhidden(std::mem::replace(&mut output.text, shown)))
    }
}

/// A failure may quote a file too, so its marks have to be known when they come back.
pub(super) fn with_placeholders(call: &Call<'_>, feedback: String) -> String {
    match secrets::tag_marks(&feedback, || issuer(call)) {
        Cow::Owned(tagged) => tagged,
        Cow::Borrowed(_) => feedback,
    }
}

fn issuer(call: &Call<'_>) -> Issuer {
    Issuer::new(call.caller.audience(), (call.name, call.arguments))
}

/// A fallback gets the same arguments, so it has to ask for their secrets too.
fn restores(chain: &Chain) -> bool {
    chain.candidates().all(|tool| tool.options.secrets == Some(Secrets::Restore))
}

/// Why the call must not run, if its `arguments` hold a stand-in for text that the model was not shown.
#[inline]
pub(super) fn objection(call: &Call<'_>, chain: &Chain, arguments: &str) -> Option<String> {
    // An interrupted write may have happened, and only the gate can tell the model so.
    if call.resumes.is_some() {
        return None;
    }
    if !chain.first.is_harmless && cut::is_marked_in(arguments) {
        let advice = "This call was not run, because it holds a `[Cut: ..]` line. That line stands for \
                      text which you have not seen, and writing it would lose that text. Change only \
                      the parts that you have read, or leave the line out if it is only a quotation.";
        return Some(advice.to_owned());
    }
    let tag = secrets::first_in_arguments(arguments)?;
    if restores(chain) && !call.caller.is_anonymous {
        return secrets::restore(arguments, call.caller.audience())
            .err()
            .map(|unknown| unknown.to_string());
    }
    Some(format!(
        "This call was not run, because it holds {tag}. That is a placeholder for a secret which is \
         hidden from you, and writing it would destroy the secret. The real value is still in place: \
         edit around it, by changing only other lines or by appending. Leave placeholders out of \
         searches and messages too. If the secret itself has to change, ask the user."
    ))
}
