use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::{
    Backoff, BreakerOptions, Effect, Hold, Options, Rate, Routing, Secrets, Split, Violation,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::context::Context;
use super::custom::{AnyPolicy, Policy};
use super::function::Function;
use super::hooks::{Before, Hook, Hooks, OnError, Undo};
use super::spec::{Spec, Tool};
use crate::arguments::Parameters;
use crate::error::{Signal, ToolError};
use crate::output::{Output, Verdict, not_json};
use crate::time::ends;

/// Why a tool, a toolbox or an agent could not be built. It names every problem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError(Vec<String>);

impl BuildError {
    pub(crate) fn if_any(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }

    pub(crate) fn new(problem: String) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for BuildError {}

/// Sets the options of `#[tool]` at run time. [`build`](Self::build) applies the same checks.
#[must_use]
pub struct ToolBuilder {
    options: Options,
    parameters: Result<Arc<Parameters>, String>,
    function: Function,
    hooks: Hooks,
    fallbacks: Vec<Tool>,
    policies: Vec<Arc<dyn AnyPolicy>>,
}

impl Tool {
    /// A tool that is known only at run time. Its schema is obeyed as written.
    ///
    /// It has no policies, and its name decides its effect, until [`configure`](Self::configure) says otherwise.
    pub fn from_schema<T, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        function: impl Fn(Value) -> Fut + Send + Sync + 'static,
    ) -> Result<Self, BuildError>
    where
        T: Serialize + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        ToolBuilder::new(
            name,
            description,
            Parameters::from_schema(schema),
            Function::plain(function),
        )
        .build()
    }

    /// Starts a tool from a closure. The schema comes from the type of its arguments,
    /// unless [`ToolBuilder::schema`] states one.
    pub fn builder<A, T, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> ToolBuilder
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        ToolBuilder::new(name, description, Parameters::of::<A>(), Function::with_context(function))
    }

    /// Reopens the tool to change its options.
    pub fn configure(self) -> ToolBuilder {
        ToolBuilder::from_spec(Arc::unwrap_or_clone(self.0))
    }
}

/// Setters that store their one argument as the option of their name.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.options.$name = Some($name.into());
            self
        }
    )*};
}

impl ToolBuilder {
    #[doc(hidden)]
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Result<Parameters, String>,
        function: Function,
    ) -> Self {
        Self {
            options: Options {
                name: name.into(),
                description: description.into(),
                ..Options::default()
            },
            parameters: parameters.map(Arc::new),
            function,
            hooks: Hooks::default(),
            fallbacks: Vec::new(),
            policies: Vec::new(),
        }
    }

    fn from_spec(Spec { options, parameters, function, hooks, fallbacks, policies }: Spec) -> Self {
        Self { options, parameters: Ok(parameters), function, hooks, fallbacks, policies }
    }

    /// Renames the tool.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.name = name.into();
        self
    }

    /// Replaces what the model is told about the tool.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.options.description = description.into();
        self
    }

    /// States the JSON schema of the arguments, which is obeyed as written.
    pub fn schema(mut self, schema: Value) -> Self {
        self.parameters = Parameters::from_schema(schema).map(Arc::new);
        self
    }

    /// States the JSON schema of the result, which an MCP server lists. `#[tool]` derives it by itself.
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.function.output_schema = Some(Arc::new(move || schema.clone()));
        self
    }

    options! {
        /// What a call does to the world.
        effect: Effect,
        /// What a lost call without a key holds back.
        hold: Hold,
        /// How many more attempts may follow the first.
        retry: u32,
        /// The pauses between attempts.
        backoff: Backoff,
        /// The limit of the whole call, with its waits.
        deadline: Duration,
        /// How long after its reply was lost a write may still land: one more timeout by default.
        settle: Duration,
        /// How long a request for approval stays open. Without this it never expires.
        approval_expires: Duration,
        /// When all else fails, answer with the last good result if it is at most this old.
        stale: Duration,
        /// Stop calling the service while it keeps failing.
        breaker: BreakerOptions,
        /// The share of failed attempts that opens the breaker: 60 by default. 100 turns that off.
        breaker_percent: u8,
        /// How many attempts may run at once.
        concurrency: u32,
        /// How many attempts may start in a period.
        rate_limit: Rate,
        /// Lets each call begin at this tool or at one of its fallbacks, whichever does best.
        route: Routing,
        /// Count a success that took longer than this against the breaker.
        slow: Duration,
        /// How many bytes of a result or an error the model reads. `usize::MAX` cuts nothing.
        max_output: usize,
        /// Whether arguments that have exactly one reading are repaired. They are by default.
        repair: bool,
        /// Whether secrets in its results are hidden, and placeholders in its arguments restored.
        secrets: Secrets,
    }

    /// The limit of one attempt: 60 s by default, and none with `None`.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        let options = &mut self.options;
        (options.timeout, options.auto_timeout, options.min_timeout) =
            (Some(timeout.into()), false, None);
        self
    }

    /// Lets the limit of one attempt follow the latencies that are seen. `..` keeps it between 1 s
    /// and 60 s.
    pub fn auto_timeout(mut self, bounds: impl RangeBounds<Duration>) -> Self {
        let (options, [min, max]) = (&mut self.options, ends(&bounds));
        (options.timeout, options.auto_timeout, options.min_timeout) = (max.map(Some), true, min);
        self
    }

    /// Starts a second request when the first has run this long.
    pub fn hedge(mut self, hedge: Duration) -> Self {
        (self.options.hedge, self.options.auto_hedge) = (Some(hedge), false);
        self
    }

    /// Starts a second request when the first is among the slowest, for at most one call in ten.
    pub fn auto_hedge(mut self) -> Self {
        (self.options.hedge, self.options.auto_hedge) = (None, true);
        self
    }

    /// Splits the breaker by the value of a parameter, so that each value fails on its own.
    pub fn breaker_by(mut self, parameter: impl Into<String>) -> Self {
        self.options.breaker_by = Some(Split { parameter: parameter.into(), is_url: false });
        self
    }

    /// Splits the breaker by the host of the URL in a parameter.
    pub fn breaker_by_host(mut self, parameter: impl Into<String>) -> Self {
        self.options.breaker_by = Some(Split { parameter: parameter.into(), is_url: true });
        self
    }

    /// Finds how many attempts the service can take at once, up to any [`concurrency`](Self::concurrency).
    pub fn auto_concurrency(mut self) -> Self {
        self.options.auto_concurrency = true;
        self
    }

    /// Retries only these signals.
    pub fn retry_on(mut self, signals: impl IntoIterator<Item = Signal>) -> Self {
        self.options.retry_on = Some(signals.into_iter().collect());
        self
    }

    /// Adds a tool that gets the same arguments when this one and its earlier fallbacks have failed.
    pub fn fallback(mut self, tool: Tool) -> Self {
        self.options.fallback = true;
        self.fallbacks.push(tool);
        self
    }

    /// Falls back on these signals only.
    pub fn fallback_on(mut self, signals: impl IntoIterator<Item = Signal>) -> Self {
        self.options.fallback_on = Some(signals.into_iter().collect());
        self
    }

    /// The parameters that identify the work, so that it is done once.
    pub fn key(mut self, parameters: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.key = parameters.into_iter().map(Into::into).collect();
        self
    }

    /// Narrows `hold = tool` to the calls whose arguments, as JSON, have the same `subject`.
    #[doc(hidden)]
    pub fn hold_by(mut self, subject: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.hooks.subject = Some(Arc::new(subject));
        self
    }

    /// Suspends the run before each call, until the call is approved or denied.
    pub fn approval(mut self) -> Self {
        (self.options.approval, self.options.approval_if, self.hooks.approval) =
            (true, false, None);
        self
    }

    /// Like [`approval`](Self::approval), but only for the calls of which `is_needed` says so.
    /// If it fails, approval is asked for.
    pub fn approval_if<A, Fut>(
        mut self,
        is_needed: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        Fut: Future<Output = Result<bool, ToolError>> + Send + 'static,
    {
        (self.options.approval, self.options.approval_if) = (true, true);
        self.hooks.approval =
            Some(Hook::new(move |arguments, context, ()| Ok(is_needed(arguments, context))));
        self
    }

    /// Lets recovery compensate a late duplicate that `verify` lists. That has to list only the effects
    /// of this very request, and the compensation has to undo the one in [`Undo::result`].
    pub fn compensate_duplicates(mut self) -> Self {
        self.options.compensate_duplicates = true;
        self
    }

    /// States that the tool is called again and again until something changes, so that is no loop.
    pub fn polled(mut self) -> Self {
        self.options.polled = true;
        self
    }

    /// Puts your own policy around each attempt, outside those added before.
    pub fn policy(mut self, policy: impl Policy) -> Self {
        self.policies.push(Arc::new(policy));
        self
    }

    /// Overrides the signal of the function's errors.
    pub fn classify(
        mut self,
        classify: impl Fn(&ToolError) -> Option<Signal> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.classify = Some(Arc::new(classify));
        self
    }

    /// Decides what becomes of a failure that the policies could not mend.
    pub fn on_error(
        mut self,
        decide: impl Fn(&ToolError) -> OnError + Send + Sync + 'static,
    ) -> Self {
        self.hooks.on_error = Some(Arc::new(decide));
        self
    }

    /// Runs before each attempt, and may answer or refuse in its place.
    pub fn before<A, T, Fut>(
        mut self,
        before: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize + 'static,
        Fut: Future<Output = Result<Before<T>, ToolError>> + Send + 'static,
    {
        self.options.before = true;
        self.hooks.before = Some(Hook::new(move |arguments, context, ()| {
            let decision = before(arguments, context);
            Ok(async {
                Ok(match decision.await? {
                    Before::Go => Before::Go,
                    Before::Done(result) => Before::Done(Output::new(result)?),
                    Before::Refuse(reason) => Before::Refuse(reason),
                })
            })
        }));
        self
    }

    /// Judges each result. An error makes the attempt a failure.
    pub fn check<T, Fut>(mut self, check: impl Fn(T) -> Fut + Send + Sync + 'static) -> Self
    where
        T: DeserializeOwned,
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        self.options.check = true;
        self.hooks.check =
            Some(Hook::new(move |_: IgnoredAny, _, output: Output| Ok(check(output.parse()?))));
        self
    }

    /// After a failure, may give other arguments to try, up to three times in a call.
    pub fn correct<A, Fut>(
        mut self,
        correct: impl Fn(A, Context, ToolError) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + Serialize,
        Fut: Future<Output = Result<Option<A>, ToolError>> + Send + 'static,
    {
        self.options.correct = true;
        self.hooks.correct = Some(Hook::new(move |arguments, context, error| {
            let amended = correct(arguments, context, error);
            Ok(async {
                amended
                    .await?
                    .map(|amended| serde_json::to_string(&amended).map_err(not_json))
                    .transpose()
            })
        }));
        self
    }

    /// Finds out whether a write in doubt happened.
    pub fn verify<A, T, Fut>(
        mut self,
        verify: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize + 'static,
        Fut: Future<Output = Result<Verdict<T>, ToolError>> + Send + 'static,
    {
        self.options.verify = true;
        self.hooks.verify = Some(lookup(verify));
        self
    }

    /// Undoes a write when its run is rolled back.
    pub fn compensate<A, T, Fut>(
        mut self,
        undo: impl Fn(A, Context, Undo<T>) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: DeserializeOwned,
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        self.options.compensate = true;
        self.hooks.compensate = Some(Hook::new(move |arguments, context, write: Undo<Output>| {
            Ok(undo(arguments, context, write.parse()?))
        }));
        self
    }

    /// Finds out whether a compensation in doubt happened.
    /// Like `verify`, it takes the tool's arguments. The value in its verdict is ignored.
    pub fn verify_compensation<A, T, Fut>(
        mut self,
        verify: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize + 'static,
        Fut: Future<Output = Result<Verdict<T>, ToolError>> + Send + 'static,
    {
        self.options.verify_compensation = true;
        self.hooks.verify_compensation = Some(lookup(verify));
        self
    }

    /// What [`build`](Self::build) would refuse, each with the option that is to blame.
    #[doc(hidden)]
    pub fn violations(&self) -> Vec<Violation> {
        let Self { options, parameters, fallbacks, .. } = self;
        let mut found = options.check();
        found.extend(fallbacks.iter().flat_map(|other| options.check_fallback(&other.0.options)));
        let mut refuse = |option, message| found.push(Violation { option, message });
        let name = &options.name;
        if fallbacks.iter().any(|fallback| fallback.name() == name || fallback.falls_back_to(name))
        {
            refuse("fallback", "a fallback has the tool's own name; give it another".to_owned());
        }
        match parameters {
            Ok(parameters) => {
                let properties = &parameters.schema()["properties"];
                let split = options.breaker_by.iter().map(|by| ("breaker_by", &by.parameter));
                let named = options.key.iter().map(|key| ("key", key)).chain(split);
                for (option, name) in named.filter(|(_, name)| properties.get(name).is_none()) {
                    refuse(option, format!("`{option}` names `{name}`, which is not a parameter"));
                }
            }
            Err(problem) => refuse("schema", problem.clone()),
        }
        found
    }

    /// Checks the options against each other.
    pub fn build(self) -> Result<Tool, BuildError> {
        let problem = |found: Violation| format!("tool `{}`: {}", self.options.name, found.message);
        BuildError::if_any(self.violations().into_iter().map(problem).collect())?;
        let Self { options, parameters, mut function, hooks, fallbacks, policies } = self;
        // The context says whose placeholders may be restored.
        function.wants_context |= options.secrets == Some(Secrets::Restore);
        let parameters = parameters.map_err(BuildError::new)?;
        Ok(Tool(Arc::new(Spec { options, parameters, function, hooks, fallbacks, policies })))
    }
}

fn lookup<A, T, Fut>(
    verify: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
) -> Hook<(), Verdict<Output>>
where
    A: DeserializeOwned,
    T: Serialize + 'static,
    Fut: Future<Output = Result<Verdict<T>, ToolError>> + Send + 'static,
{
    Hook::new(move |arguments, context, ()| {
        let verdict = verify(arguments, context);
        Ok(async { verdict.await?.erase() })
    })
}

impl fmt::Debug for ToolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolBuilder").field("options", &self.options).finish_non_exhaustive()
    }
}
