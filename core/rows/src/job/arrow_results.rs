//! What a job needs to give its results as Arrow.

use super::{Job, JobOptions, Preview};
use crate::write::arrow::{ResponseSource, ResultColumns, ResultTypes, TypedResponses};
use allcall_batch::{CallKind, Hint, Status};
use allcall_schema::{Json, MessageFormat, MethodDescriptor};
use arrow_schema::DataType;
use std::sync::Arc;

impl JobOptions {
    /// Makes the responses values for [`Job::result_columns`], in place of JSON. A response that does not fit its type
    /// fails its call. Where the expressions are absent or paths, a reply is read without making any JSON.
    ///
    /// Without a `given` type, that comes from the schema and the expressions, and the job fails to start if they do
    /// not tell it. For a call that has messages, it is the type of each.
    pub fn arrow_responses(self, given: Option<DataType>) -> Self {
        Self { arrow_type: Some(given), ..self }
    }

    /// Whether a selected 64-bit integer has no quotes, and a computed NaN is `"NaN"` and not null. Rows that will
    /// become Parquet need this, since the types that the schema does not tell come from their JSON. Defaults to false.
    pub fn plain_numbers(mut self, plain: bool) -> Self {
        self.stages.has_plain_numbers = plain;
        self
    }

    pub(super) fn response_source(&self, method: Option<&MethodDescriptor>) -> ResponseSource {
        ResponseSource {
            reply: method.map(MethodDescriptor::output),
            expressions: self.stages.each.iter().chain(&self.stages.selects).cloned().collect(),
            has_each: self.stages.each.is_some(),
            gives_bytes: self.stages.gives_bytes,
            shows_text: self.message_format != MessageFormat::Json,
            proto_names: self.proto_names,
            bytes: self.bytes,
        }
    }

    /// How the responses of a method become cells, if they do.
    pub(super) fn typed_responses(
        &self,
        schema: Option<&(Json, MethodDescriptor)>,
    ) -> Result<Option<Arc<TypedResponses>>, Status> {
        let Some(given) = &self.arrow_type else { return Ok(None) };
        let source = self.response_source(schema.map(|(_, method)| method));
        let conditions = (!self.stages.has_next()).then_some(&self.stages.expects[..]);
        Ok(TypedResponses::new(&source, given.as_ref(), schema.map(|(json, _)| json), conditions)?.map(Arc::new))
    }
}

impl Job {
    /// Empty columns for the results of a job with [`arrow_responses`](JobOptions::arrow_responses) and one method.
    /// It needs the method's schema, and reads no row.
    ///
    /// # Errors
    /// If the schema cannot be had, or it does not tell the type of the responses and none was given.
    pub async fn result_columns(&mut self) -> Result<ResultColumns, Status> {
        let (Some(given), Some(method)) = (self.options.arrow_type.clone(), self.options.method.clone()) else {
            return Err(Status::invalid_argument("only a job with a method and Arrow responses has result columns"));
        };
        let signature = if self.targets.servers().is_empty() {
            let no_server = || Status::invalid_argument("there is no server to ask for the type of the replies");
            self.methods.now(&method, &[]).ok_or_else(|| no_server().with_hint(Hint::GiveSchema))??
        } else {
            self.signature(&method, &[], Vec::new).await??
        };
        let is_split = signature.kind != CallKind::Unary || self.options.stages.each.is_some();
        let source = self.options.response_source(signature.replies.as_ref().and_then(|replies| replies.method()));
        ResultColumns::new(&source, given.as_ref(), is_split && !self.options.has_batches())
    }
}

impl Preview {
    /// The types of the result rows, for a table of them.
    pub fn result_types(&self) -> ResultTypes {
        ResultTypes::of(self)
    }
}
