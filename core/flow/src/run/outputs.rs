//! Works out a run's outputs.

use super::Context;
use super::values::Values;
use allcall_batch::Status;
use allcall_jq::Value;

/// The JSON object of the outputs at the positions in `wanted`. One that has no result is null.
pub(super) fn json(context: &Context, wanted: &[usize], values: &Values) -> Result<String, Status> {
    let (scope, mut members) = (values.scope(context), Vec::with_capacity(wanted.len()));
    for (name, formula) in wanted.iter().map(|&position| &context.definition.outputs[position]) {
        let result = scope.at_most_one(formula, "put [ ] round it to make a list");
        let result = result.inspect_err(|_| drop(context.failed_output.set(name.clone())))?;
        members.push((name.as_str(), result.unwrap_or_else(Value::null)));
    }
    Ok(Value::object(members).to_json())
}
