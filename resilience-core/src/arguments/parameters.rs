//! A tool's compiled schema, and the entry points that validate and repair arguments against it.

use std::borrow::Cow;
use std::sync::OnceLock;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use super::feedback::Subject;
use super::repair::{Fault, Fit, Fitter};
use super::schema::{self, ANY, Graph, Origin, Standard};
use super::syntax::{Document, Flaw, Json};
use super::typed::Check;
use super::{DEPTH_CEILING, Input, Limits, Mismatch, Refusal, Repair, RepairKind, canonical};

/// The most work spent on saying which uncommon keyword a call broke.
const EXPLANATION_BUDGET: usize = 100_000;

/// Arguments that satisfy the schema.
#[derive(Debug)]
pub struct Accepted<'a, B> {
    /// A strict JSON object, borrowed if nothing was repaired.
    pub text: Cow<'a, str>,
    /// What was repaired: the first 32 repairs at most.
    pub repairs: Vec<Repair>,
    /// What `bind` made of the text.
    pub bound: B,
}

/// A compiled schema for named arguments.
#[derive(Debug)]
pub struct Parameters {
    schema: Value,
    graph: Graph,
    /// The full validator. It is built on first use, since it is costly and most derived schemas
    /// never need it.
    standard: OnceLock<Result<Standard, String>>,
    subject: &'static Subject,
}

impl Parameters {
    /// The schema of a type. Its objects refuse unknown keys, and its integers have their type's bounds.
    ///
    /// # Errors
    ///
    /// If the type is not written as an object, or its schema is invalid.
    pub fn of<T: JsonSchema>() -> Result<Self, String> {
        let generate: fn(_) -> _ = SchemaGenerator::into_root_schema_for::<T>;
        Self::derived(&generate)
    }

    /// Like [`of`](Self::of), with feedback that speaks of an agent's final answer.
    pub(crate) fn of_answer<T: JsonSchema>() -> Result<Self, String> {
        Ok(Self { subject: Subject::ANSWER, ..Self::of::<T>()? })
    }

    pub(crate) fn derived(generate: &dyn Fn(SchemaGenerator) -> Schema) -> Result<Self, String> {
        let schema = schema::derive(generate)?;
        let graph = Graph::compile(&schema, Origin::Derived)?;
        let standard =
            if graph.is_complete { OnceLock::new() } else { Ok(Standard::new(&schema)?).into() };
        Ok(Self { schema, graph, standard, subject: Subject::CALL })
    }

    /// A schema that is obeyed as written, extra keys included.
    ///
    /// # Errors
    ///
    /// If the schema is invalid, describes no object, or refers to another document. Nothing is fetched.
    pub fn from_schema(schema: Value) -> Result<Self, String> {
        schema::check_depth(&schema)?;
        let standard = Standard::new(&schema)?;
        let graph = Graph::compile(&schema, Origin::Written(standard.draft()))?;
        Ok(Self { schema, graph, standard: Ok(standard).into(), subject: Subject::CALL })
    }

    /// The schema that is shown and enforced.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Whether `value` fits the schema as it is.
    pub fn is_valid(&self, value: &Value) -> bool {
        let standard = self.standard.get_or_init(|| Standard::new(&self.schema));
        standard.as_ref().is_ok_and(|standard| standard.admits(value))
    }

    /// Validates `raw`, repairs it if that is needed and allowed, and hands the good text to `bind`.
    ///
    /// `bind` should only call [`Input::parse`] and package the result: the schema is checked
    /// during that call, and `bind` runs again after a repair.
    ///
    /// # Errors
    ///
    /// Arguments that do not fit are refused, with feedback that names every problem.
    pub fn read<'a, B>(
        &self,
        raw: &'a str,
        limits: &Limits,
        repair: bool,
        bind: impl FnMut(Input<'_>) -> Result<B, Mismatch>,
    ) -> Result<Accepted<'a, B>, Refusal> {
        self.read_call(None, raw, limits, repair, bind)
    }

    /// Like [`read`](Self::read), and unwraps `{"name": .., "arguments": ..}` if that names `tool`.
    pub(crate) fn read_call<'a, B>(
        &self,
        tool: Option<&str>,
        raw: &'a str,
        limits: &Limits,
        repair: bool,
        mut bind: impl FnMut(Input<'_>) -> Result<B, Mismatch>,
    ) -> Result<Accepted<'a, B>, Refusal> {
        if raw.len() > limits.argument_bytes {
            return Err(self.subject.too_long(limits));
        }
        let check = Check::new(&self.graph, limits.levels());
        if let Ok(bound) = bind(check.input(raw))
            && check.passes(raw)
        {
            return Ok(Accepted { text: Cow::Borrowed(raw), repairs: Vec::new(), bound });
        }
        let (text, value, mut fit) = self.mend(tool, raw, limits, repair)?;
        let check = Check::new(&self.graph, limits.levels());
        let bound = match (!fit.repairs.is_empty()).then(|| bind(check.input(&text))) {
            Some(Ok(bound)) if check.passes(&text) => bound,
            _ => {
                self.confirm(&value, &mut fit, limits)?;
                bind(Input::accepted(&text))
                    .map_err(|mismatch| self.subject.mismatch(&mismatch, limits))?
            }
        };
        Ok(Accepted { text, repairs: fit.repairs, bound })
    }

    /// Parses and repairs `raw`. Returns its text and tree if the graph finds no problem in them.
    fn mend<'a>(
        &self,
        tool: Option<&str>,
        raw: &'a str,
        limits: &Limits,
        repair: bool,
    ) -> Result<(Cow<'a, str>, Json, Fit), Refusal> {
        let (value, mut fit) = self.fit(tool, raw, limits, repair)?;
        if fit.is_valid() {
            let text = match fit.repairs.is_empty() {
                true => raw.into(),
                false => value.to_text(raw.len()).into(),
            };
            return Ok((text, value, fit));
        }
        if !self.graph.is_complete {
            self.consult_standard(&value, &mut fit);
        }
        Err(self.subject.problems(&self.graph, &fit, limits))
    }

    /// Runs the full validator, for keywords that the graph does not check.
    fn confirm(&self, value: &Json, fit: &mut Fit, limits: &Limits) -> Result<(), Refusal> {
        if value.depth() > limits.levels() {
            return Err(self.subject.syntax(&Flaw::TooDeep.into(), limits));
        }
        self.consult_standard(value, fit);
        if fit.is_valid() { Ok(()) } else { Err(self.subject.problems(&self.graph, fit, limits)) }
    }

    /// The arguments after repair, and what was found in them.
    fn fit(
        &self,
        tool: Option<&str>,
        raw: &str,
        limits: &Limits,
        repair: bool,
    ) -> Result<(Json, Fit), Refusal> {
        let unreadable = |error| self.subject.syntax(&error, limits);
        let document = match raw.trim() {
            // Providers send this for a call without arguments, whatever the model wrote.
            "" => Document { value: Json::object(Vec::new()), repairs: vec![RepairKind::Empty] },
            _ => Document::parse(&raw.into(), limits.levels()).map_err(unreadable)?,
        };
        if let Some(&kind) =
            document.repairs.iter().find(|&&kind| !repair && kind != RepairKind::Empty)
        {
            return Err(self.subject.not_strict(kind, limits));
        }
        let mut fit = Fit::default();
        document.repairs.into_iter().for_each(|kind| fit.note(kind));
        let fitted =
            Fitter::new(&self.graph, repair, limits.levels()).arguments(&document.value, tool);
        Ok((fit.absorb(None, fitted.map_err(unreadable)?).unwrap_or(document.value), fit))
    }

    /// Adds the problems that only the full standard can see.
    fn consult_standard(&self, value: &Json, fit: &mut Fit) {
        let (value, mut budget) = (value.to_value(), EXPLANATION_BUDGET);
        let objections = match self.standard.get_or_init(|| Standard::new(&self.schema)) {
            Ok(standard) if standard.admits(&value) => return,
            Ok(standard) if self.graph.is_explorable(self.graph.root, &value, &mut budget) => {
                standard.objections(&value, fit.is_valid())
            }
            Ok(_) => Vec::new(),
            Err(invalid) => vec![(String::new(), invalid.clone())],
        };
        for (path, problem) in objections {
            fit.absorb(None, Fit::fault_at(path, Fault::Worded(problem)));
        }
        if fit.is_valid() {
            *fit = Fit::fault(Fault::Worded("must follow every rule of the schema".to_owned()));
        }
    }

    /// One spelling for accepted calls that mean the same, itself valid for the tool.
    ///
    /// Keys are sorted, whitespace goes, `5.0` is `5`, and optional fields that are null or equal to
    /// their default are left out.
    pub fn canonical(&self, accepted: &str) -> String {
        let spell = |schema| canonical::spell(&self.graph, schema, accepted);
        // A keyword such as `minProperties` may need a field that was left out.
        let is_valid = |text: &String| {
            self.graph.is_complete
                || Check::new(&self.graph, DEPTH_CEILING).passes(text)
                || self.admits(text)
        };
        let pruned = spell(self.graph.root).filter(is_valid);
        pruned.or_else(|| spell(ANY)).unwrap_or_else(|| accepted.to_owned())
    }

    /// Whether the full validator takes this strict JSON.
    fn admits(&self, text: &str) -> bool {
        Json::at(&text.into(), 0).map(|value| value.to_value()).is_some_and(|it| self.is_valid(&it))
    }
}
