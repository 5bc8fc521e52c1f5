//! Replies from a server whose schema may differ from the one at hand.

use super::missing::Unnamed;
use super::{DETAILS, Json, MessageFormat, Missing};
use allcall_batch::support::lock;
use allcall_batch::{Address, Status};
use prost_reflect::MethodDescriptor;
use std::fmt::Display;

impl Json {
    /// As [`decode`](Self::decode), for the reply of `server` to a call of `method`.
    ///
    /// If the reply has fields or enum values that the schema lacks, or does not fit it, then it is decoded with the
    /// server's own schema. Reflection fetches that once for each server. What is still unknown gets a warning.
    pub async fn decode_reply(
        &self,
        method: &MethodDescriptor,
        server: &Address,
        encoded: &[u8],
        out: &mut String,
    ) -> Result<(), Status> {
        let start = out.len();
        match self.decode_known(&method.output(), encoded, out).await {
            Ok(missing) if missing.unnamed.is_none() && !self.may_know_more(server, &missing) => Ok(()),
            first => Box::pin(self.decode_again(method, server, encoded, first, out, start)).await,
        }
    }

    /// Of the schema's [warnings](crate::Schema::take_warnings), only those about replies.
    #[doc(hidden)]
    pub fn take_reply_warnings(&self) -> Vec<String> {
        lock(&self.schema.files).take_reply_warnings()
    }

    /// Whether `server` has not been asked for the types inside `Any` messages that are missing.
    fn may_know_more(&self, server: &Address, missing: &Missing) -> bool {
        let reflection = self.schema.reflection.as_ref();
        !missing.types.is_empty() && reflection.is_some_and(|reflection| !reflection.has_helped(server))
    }

    /// `first` is what came of decoding with this schema, into `out` from `start` on.
    async fn decode_again(
        &self,
        method: &MethodDescriptor,
        server: &Address,
        encoded: &[u8],
        mut first: Result<Missing, Status>,
        out: &mut String,
        start: usize,
    ) -> Result<(), Status> {
        let mut text = String::new();
        let mut cause = String::new();
        match self.decode_as_its_server(method, server, encoded, &mut text).await {
            // Behind a balancer, the server that gave its schema may not be the one that replied.
            Some(Ok(own)) if own.has_field() && first.as_ref().is_ok_and(|missing| !missing.has_field()) => {}
            Some(Ok(own)) => {
                out.replace_range(start.., &text);
                first = Ok(own);
            }
            Some(Err(error)) => cause = format!(" ({})", error.message()),
            None => {}
        }
        self.warn_of(&first?, method.output().full_name(), format_args!("the reply of {server}"), &cause);
        Ok(())
    }

    /// `None` without reflection.
    async fn decode_as_its_server(
        &self,
        method: &MethodDescriptor,
        server: &Address,
        encoded: &[u8],
        out: &mut String,
    ) -> Option<Result<Missing, Status>> {
        let (reflection, service) = (self.schema.reflection.as_ref()?, method.parent_service().full_name());
        let decoded = async {
            let schema = reflection.version_at(server, service, &self.schema.files).await?;
            let own = lock(&schema.files).method(service, method.name())?;
            Self { schema, ..self.clone() }.decode_known(&own.output(), encoded, out).await
        };
        Some(decoded.await)
    }

    /// Warns once of the fields, and once of the enum values, that the schema lacks in messages of one type.
    pub(super) fn warn_of(&self, missing: &Missing, type_name: &str, subject: impl Display, cause: &str) {
        let Some(unnamed) = &missing.unnamed else { return };
        // The text format shows what it cannot name.
        if self.format == MessageFormat::Text && type_name != DETAILS {
            return;
        }
        let mut files = lock(&self.schema.files);
        if files.is_first_warning(type_name, missing.has_field()) {
            let may_be_extension = matches!(unnamed, Unnamed::Field(message, number)
                if message.extension_ranges().any(|range| range.contains(number)));
            let imports = files.absent_imports().filter(|_| may_be_extension);
            let imports = imports.map(|names| format!("; imports not found: {names}")).unwrap_or_default();
            files.warn_of_reply(format!("{subject} has {unnamed}{cause}{imports}"));
        }
    }
}
