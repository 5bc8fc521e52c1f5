//! `allcall list`.

use super::target::{Format, Target, all_services, json_text};
use crate::exit::Exit;
use allcall::Status;
use allcall::schema::{ServiceDescriptor, describe};
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    #[command(flatten)]
    target: Target,
}

impl ListArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let format = self.target.format;
        let listing = self.target.show(async |schema, name| match (name, format) {
            (Some(name), Format::Text) => Ok(methods(&schema.service(name).await?, "")),
            (Some(name), Format::Json) => {
                Ok(json_text(&json!({"services": [describe::service(&schema.service(name).await?)]})))
            }
            (None, Format::Text) => {
                let with_methods = |(name, service): (String, Option<ServiceDescriptor>)| {
                    format!("{name}\n{}", service.map(|service| methods(&service, "  ")).unwrap_or_default())
                };
                Ok(all_services(schema).await?.into_iter().map(with_methods).collect())
            }
            (None, Format::Json) => {
                let described = |(name, service): (String, Option<ServiceDescriptor>)| {
                    service.map_or_else(|| json!({"name": name}), |service| describe::service(&service))
                };
                let services: Vec<_> = all_services(schema).await?.into_iter().map(described).collect();
                Ok(json_text(&json!({"services": services})))
            }
        });
        listing.await
    }
}

/// One line for each method, as `call` takes it.
fn methods(service: &ServiceDescriptor, indent: &str) -> String {
    service.methods().map(|method| format!("{indent}{}\n", describe::method_name(&method))).collect()
}
