use resilience::{Context, Effect, Outcome, Tool, ToolError, Toolbox};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A tool named `echo` that answers with the arguments it got.
pub(crate) struct Echo(pub Toolbox);

impl Echo {
    pub(crate) fn of<T: DeserializeOwned + Serialize + JsonSchema + Send + 'static>() -> Self {
        let echo = |arguments: T, _: Context| async move { Ok::<_, ToolError>(arguments) };
        Self::new(Tool::builder("echo", "Echoes.", echo).build().unwrap(), true)
    }

    pub(crate) fn with_schema(schema: Value) -> Self {
        Self::new(run_time_tool(schema).unwrap(), true)
    }

    pub(crate) fn without_repair(&self) -> Self {
        Self::new(self.0.tools().next().unwrap().clone(), false)
    }

    fn new(tool: Tool, repair: bool) -> Self {
        let tool = tool.configure().effect(Effect::Read).repair(repair).max_output(usize::MAX);
        Self(Toolbox::new([tool.build().unwrap()]).unwrap())
    }

    pub(crate) fn schema(&self) -> &Value {
        &self.0.definitions()[0].schema
    }

    pub(crate) async fn call(&self, arguments: &str) -> Outcome {
        self.0.call("echo", arguments).await
    }

    pub(crate) async fn runs(&self, arguments: &str) -> Value {
        let outcome = self.call(arguments).await;
        assert!(outcome.is_success(), "{arguments}\n{}", outcome.text());
        serde_json::from_str(outcome.text()).unwrap()
    }

    pub(crate) async fn refuses(&self, arguments: &str) -> String {
        let outcome = self.call(arguments).await;
        assert!(!outcome.is_success() && !outcome.ends_run(), "{arguments}\n{}", outcome.text());
        outcome.into_text()
    }
}

pub(crate) fn run_time_tool(schema: Value) -> Result<Tool, resilience::BuildError> {
    Tool::from_schema("echo", "Echoes.", schema, |arguments| async move {
        Ok::<_, ToolError>(arguments)
    })
}

/// The standard's verdict, to compare ours with.
pub(crate) fn oracle(schema: &Value) -> jsonschema::Validator {
    jsonschema::options().should_validate_formats(true).build(schema).unwrap()
}
