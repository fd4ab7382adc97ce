//! Classifying an error by its chain of causes.

use std::error::Error;
use std::{io, iter};

use super::causes::{MAX_DEPTH, causes, downcast};
use super::evidence::Evidence;
use super::text::display;
use super::{Ending, Signal, ToolError, foreign, message, parsing, registry, signs};

impl ToolError {
    /// Classifies any error by the outermost of its causes that derives `Classify`, is a `ToolError`,
    /// or is an I/O, timeout, reqwest or sqlx error. Where the model may read that cause, it also
    /// reads the context around it.
    ///
    /// With no such cause the signal is `unknown`. The model then reads a message, such as that of
    /// `bail!`, or a parser's error, with its context. It does not read the text of another type.
    pub fn from_error(error: &(dyn Error + 'static)) -> Self {
        let classified = |(depth, cause)| Some((depth, class_of(cause)?));
        if let Some((depth, recognised)) = causes(error).enumerate().find_map(classified) {
            return recognised.found_in(error, depth);
        }
        let Some(typed) = causes(error).find(|link| !message::is_only_words(*link)) else {
            return Self::from_string(&join(&texts_of(error)));
        };
        let unknown = Self::new(Signal::Unknown, error).with_chain(error, iter::empty());
        let parser = causes(error).enumerate().filter(|(_, link)| parsing::is_parse_error(*link));
        let parser = parser.last().map(|(depth, parser)| (context_above(error, depth), parser));
        // Only the context says what was being parsed.
        match parser.filter(|(context, _)| !context.is_empty()) {
            Some((context, parser)) => unknown
                .with_message(&parsing::without_data(&display(parser)))
                .with_context(&context),
            None => unknown.with_unclassified_type(&message::type_name(typed)),
        }
    }

    /// Classifies a report of anyhow or eyre, which may hold a `masked` error that its chain only prints.
    pub(super) fn from_report(
        report: &(dyn Error + 'static),
        masked: Option<&(dyn Error + 'static)>,
    ) -> Self {
        let Some((text, class)) = masked.and_then(|it| Some((display(it), class_of(it)?))) else {
            return Self::from_error(report);
        };
        class.found_in(report, causes(report).take_while(|link| display(link) != text).count())
    }

    /// This class as that of `error`, in whose chain it stands at `depth`.
    fn found_in(self, error: &(dyn Error + 'static), depth: usize) -> Self {
        self.with_chain(error, causes(error)).with_context(&context_above(error, depth))
    }

    /// Makes logs show `error` and its sources, and takes over what they show of a lost reply.
    pub(super) fn with_chain_of(self, error: &dyn Error) -> Self {
        self.with_chain(error, error.source().into_iter().flat_map(causes))
    }

    fn with_chain<'a>(
        self,
        error: &dyn Error,
        causes: impl Iterator<Item = &'a (dyn Error + 'static)>,
    ) -> Self {
        let texts = texts_of(error);
        let chain = join(&texts);
        let evidence = match self.evidence() {
            settled @ (Evidence::Proof
            | Evidence::VouchedStatus
            | Evidence::RefusingStatus
            | Evidence::LostReply) => settled,
            evidence => match self.ending_by_type(causes) {
                Some(Ending::Lost) => Evidence::LostReply,
                // "error sending request" stands over a refused connection too.
                Some(_) if evidence == Evidence::LostByText => Evidence::Class,
                Some(_) => evidence,
                None if self.proves_refusal() => evidence.unless(
                    signs::quotes_lost_reply(&chain)
                        || signs::tells_of_lost_reply(&join(self.below_own_text(&texts))),
                ),
                None => evidence.unless(signs::tells_of_lost_reply(&chain)),
            },
        };
        self.with_evidence(evidence).with_cause(&chain)
    }

    /// `Refused` or `Lost`, by the outermost cause of a known type that shows either.
    fn ending_by_type<'a>(
        &self,
        causes: impl Iterator<Item = &'a (dyn Error + 'static)>,
    ) -> Option<Ending> {
        let only_agrees =
            |cause: &Self| cause.is_retryable_by_its_author() && self.signal() == cause.signal();
        (causes.filter_map(recognise).filter(|cause| !only_agrees(cause)))
            .map(|cause| cause.ending())
            .find(|ending| matches!(ending, Ending::Refused | Ending::Lost))
    }

    /// The texts below the one that the author gave this class, which a `transparent` variant
    /// moves down the chain.
    fn below_own_text<'a>(&self, texts: &'a [String]) -> &'a [String] {
        let classified = self.to_string();
        let own = texts.iter().position(|text| classified.starts_with(text)).unwrap_or(0);
        texts.get(own + 1..).unwrap_or_default()
    }
}

fn context_above(error: &(dyn Error + 'static), depth: usize) -> String {
    let context = causes(error).take(depth).filter(|link| message::is_context(*link));
    join(&Vec::from_iter(context.map(display)))
}

fn class_of(cause: &(dyn Error + 'static)) -> Option<ToolError> {
    derived(cause).or_else(|| recognise(cause))
}

/// The class that the author gave `cause`. It goes before the kind of an `io::Error` around it.
fn derived(cause: &(dyn Error + 'static)) -> Option<ToolError> {
    let wrapped = downcast::<io::Error>(cause).and_then(io::Error::get_ref);
    registry::recognise(wrapped.map_or(cause, |wrapped| wrapped))
}

fn recognise(cause: &(dyn Error + 'static)) -> Option<ToolError> {
    downcast::<ToolError>(cause).cloned().or_else(|| foreign::recognise(cause))
}

/// The text of `error` and of each of its sources.
fn texts_of(error: &dyn Error) -> Vec<String> {
    let sources = iter::successors(error.source(), |&cause| cause.source()).take(MAX_DEPTH);
    iter::once(display(error)).chain(sources.map(display)).collect()
}

fn join(texts: &[String]) -> String {
    let mut chain = texts.first().cloned().unwrap_or_default();
    let mut previous = 0;
    for text in texts.iter().skip(1) {
        // Many errors print their source as well as returning it.
        if !chain[previous..].contains(text) {
            previous = chain.len();
            chain.extend([": ", text]);
        }
    }
    chain
}
