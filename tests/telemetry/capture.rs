//! A subscriber that keeps all that it is told.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::DefaultGuard;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// The subscribers' levels and the choice to record content belong to the whole process.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A span, or an event by its message.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) parent: Option<String>,
    pub(crate) fields: BTreeMap<&'static str, String>,
}

impl Entry {
    #[track_caller]
    pub(crate) fn has(&self, expected: &[(&str, &str)]) {
        for (field, value) in expected {
            assert_eq!(
                self.fields.get(field).map(String::as_str),
                Some(*value),
                "{field}: {self:?}"
            );
        }
    }
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        let earlier = self.fields.insert(field.name(), value.to_owned());
        assert_eq!(earlier, None, "an exporter would send {field} twice");
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

pub(crate) struct Capture {
    entries: Arc<Mutex<Vec<Entry>>>,
    _subscriber: DefaultGuard,
    _turn: tokio::sync::MutexGuard<'static, ()>,
}

impl Capture {
    pub(crate) async fn start(level: LevelFilter) -> Self {
        let turn = TURN.lock().await;
        resilience::telemetry::record_content(false);
        let entries = Arc::default();
        let subscriber =
            tracing_subscriber::registry().with(Keep(Arc::clone(&entries))).with(level);
        Self { entries, _subscriber: tracing::subscriber::set_default(subscriber), _turn: turn }
    }

    pub(crate) async fn everything() -> Self {
        Self::start(LevelFilter::TRACE).await
    }

    /// The events so far, and the spans that have closed.
    pub(crate) fn all(&self) -> Vec<Entry> {
        self.entries.lock().unwrap().clone()
    }

    pub(crate) fn named(&self, name: &str) -> Vec<Entry> {
        self.all().into_iter().filter(|entry| entry.name == name).collect()
    }

    #[track_caller]
    pub(crate) fn one(&self, name: &str) -> Entry {
        let mut found = self.named(name);
        assert_eq!(found.len(), 1, "{name} in {:#?}", self.all());
        found.remove(0)
    }
}

struct Keep(Arc<Mutex<Vec<Entry>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Keep {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        let parent = span.parent().map(|parent| parent.name().to_owned());
        let mut entry = Entry { name: span.name().to_owned(), parent, ..Entry::default() };
        attributes.record(&mut entry);
        span.extensions_mut().insert(entry);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        values.record(context.span(id).unwrap().extensions_mut().get_mut::<Entry>().unwrap());
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.0
            .lock()
            .unwrap()
            .extend(context.span(&id).unwrap().extensions_mut().remove::<Entry>());
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let parent = context.event_span(event).map(|span| span.name().to_owned());
        let mut entry = Entry { parent, ..Entry::default() };
        event.record(&mut entry);
        entry.name = entry.fields["message"].clone();
        self.0.lock().unwrap().push(entry);
    }
}
