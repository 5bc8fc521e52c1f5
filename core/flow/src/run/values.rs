//! From the tensors that a node takes to the variables of its expressions.

use super::{Context, check, json_value};
use crate::definition::{Binding, Formula, Source};
use allcall_batch::{Bytes, Status};
use allcall_jq::{Shape, Value};
use allcall_tensorflow::tensor::Tensor;
use std::cell::OnceCell;
use std::sync::Arc;

/// The inputs of one node. Unlike the values that are read from them, they can pass between threads.
#[derive(Clone)]
pub(super) struct Values {
    /// In order, with a tensor for each.
    sources: Arc<[Source]>,
    tensors: Vec<Tensor>,
}

/// Runs expressions, and reads each of a node's inputs at most once for them.
pub(super) struct Scope<'a> {
    context: &'a Context,
    values: &'a Values,
    read: Vec<OnceCell<Value>>,
}

impl Values {
    pub(super) fn new(sources: Arc<[Source]>, tensors: Vec<Tensor>) -> Self {
        Self { sources, tensors }
    }

    pub(super) fn scope<'a>(&'a self, context: &'a Context) -> Scope<'a> {
        Scope { context, values: self, read: vec![OnceCell::new(); self.tensors.len()] }
    }

    /// The expression of `formula`, which then gets its variables by itself wherever it runs.
    pub(super) fn bind(&self, context: &Context, formula: &Formula) -> allcall_jq::Expression {
        let shapes = Vec::from_iter(self.sources.iter().map(|&source| shape(context, source).cloned()));
        let (values, bindings) = (self.clone(), formula.bindings.clone());
        formula.expression.bound(move || {
            let read = |source| {
                let position = values.position(source);
                values.read(position, shapes[position].as_ref())
            };
            variables(&bindings, read).collect()
        })
    }

    fn position(&self, source: Source) -> usize {
        self.sources.binary_search(&source).expect("a node takes all that its expressions read")
    }

    fn read(&self, position: usize, shape: Option<&Shape>) -> Value {
        let texts = self.tensors[position].as_slice::<Bytes>().expect("the tensors of a flow are strings");
        match self.sources[position] {
            Source::Input(_) => json_value(&texts[0]),
            Source::Responses(_) => Value::list(texts.iter().map(|json| response(json, shape))),
            Source::Outcomes(_) => Value::list(texts.iter().map(|json| outcome(json, shape))),
        }
    }
}

fn shape(context: &Context, source: Source) -> Option<&Shape> {
    context.steps[source.step()?].found.get()?.response.as_ref()
}

fn response(json: &[u8], shape: Option<&Shape>) -> Value {
    match shape {
        Some(shape) => Value::message(&String::from_utf8_lossy(json), shape),
        None => json_value(json),
    }
}

/// A row, in which the response of a call that succeeded has its type.
fn outcome(json: &[u8], shape: Option<&Shape>) -> Value {
    let row = json_value(json);
    match row.member("response").filter(|_| row.member("sent").is_none()) {
        Some(untyped) if shape.is_some() => row.with_member("response", response(untyped.to_json().as_bytes(), shape)),
        _ => row,
    }
}

/// The value of each of an expression's variables, where `read` gives that of each source.
pub(super) fn variables(bindings: &[Binding], read: impl Fn(Source) -> Value) -> impl Iterator<Item = Value> {
    bindings.iter().map(move |binding| match binding {
        Binding::Value(source) => read(*source),
        Binding::Outcomes(steps) => {
            Value::object(steps.iter().map(|(name, step)| (name.as_str(), read(Source::Outcomes(*step)))))
        }
    })
}

impl Scope<'_> {
    /// All the results of `formula`.
    pub(super) fn results(&self, formula: &Formula) -> Result<Vec<Value>, Status> {
        let read = |source| {
            let position = self.values.position(source);
            self.read[position].get_or_init(|| self.values.read(position, shape(self.context, source))).clone()
        };
        let results = formula.expression.run_with(&Value::null(), variables(&formula.bindings, read));
        results.map_err(|error| self.blame(formula, error))
    }

    /// As [`results`](Self::results), but an error quotes no value.
    pub(super) fn secret_results(&self, formula: &Formula) -> Result<Vec<Value>, Status> {
        self.results(formula).map_err(|error| {
            let hidden = "it failed, for a reason that is not shown since it may quote a secret; \
                          to see it, try the expression as an output";
            let misspelt = check::on_examples(self.context, formula).err();
            self.blame(formula, misspelt.unwrap_or_else(|| error.with_message(hidden)))
        })
    }

    /// Its result, if it has one. Several are an error, which ends with `advice`.
    pub(super) fn at_most_one(&self, formula: &Formula, advice: &str) -> Result<Option<Value>, Status> {
        let mut results = self.results(formula)?;
        if results.len() > 1 {
            let cause = format!("it gives {} results, not one; {advice}", results.len());
            return Err(self.blame(formula, Status::invalid_argument(cause)));
        }
        Ok(results.pop())
    }

    /// Puts the expression and its place before the message.
    pub(super) fn blame(&self, formula: &Formula, error: Status) -> Status {
        error.within(format_args!("{} ({}, line {})", formula.label, self.context.definition.name, formula.line))
    }
}
