//! `allcall list`.

use super::target::{Target, all_services};
use crate::exit::Exit;
use allcall::Status;
use allcall::schema::ServiceDescriptor;

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    #[command(flatten)]
    target: Target,
}

impl ListArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let listing = self.target.show(async |schema, name| match name {
            Some(name) => Ok(methods(&schema.service(name).await?, "")),
            None => {
                let services = all_services(schema).await?.into_iter();
                let with_methods = |(name, service): (String, Option<ServiceDescriptor>)| {
                    format!("{name}\n{}", service.map(|service| methods(&service, "  ")).unwrap_or_default())
                };
                Ok(services.map(with_methods).collect())
            }
        });
        listing.await
    }
}

/// One line for each method, as `call` takes it.
fn methods(service: &ServiceDescriptor, indent: &str) -> String {
    service.methods().map(|method| format!("{indent}{}/{}\n", service.full_name(), method.name())).collect()
}
