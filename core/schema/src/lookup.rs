//! Finds services and methods: by a full name or a short one, and at whichever server has them.

use crate::reflection::is_refusal;
use crate::{Schema, suggest};
use allcall_batch::support::lock;
use allcall_batch::{Address, Method, Status};
use prost_reflect::{MethodDescriptor, ServiceDescriptor};

/// Whether `name` is the end of `full_name`, from after a dot.
pub(crate) fn is_short_for(name: &str, full_name: &str) -> bool {
    full_name.strip_suffix(name).is_some_and(|start| start.ends_with('.'))
}

/// What the types that are known say of a method.
enum Known {
    Answer(Result<MethodDescriptor, Status>),
    /// Its service lacks it, with the error that says so. Another server's version of the service may have it.
    NotInService(ServiceDescriptor, Status),
}

impl Schema {
    /// Finds a method. A near miss gets a suggestion.
    ///
    /// If its service lacks it, reflection asks each server for its own version of the service.
    pub async fn method(&self, method: &Method) -> Result<MethodDescriptor, Status> {
        self.method_at(method, &[]).await
    }

    /// As [`method`](Self::method), but any reflection goes to `addresses`, unless there are none.
    pub async fn method_at(&self, method: &Method, addresses: &[Address]) -> Result<MethodDescriptor, Status> {
        method.check()?;
        let loaded = self.load_at(method.service(), addresses).await;
        match (self.known(method, loaded), &self.reflection) {
            (Known::Answer(answer), _) => answer,
            (Known::NotInService(_, error), None) => Err(error),
            (Known::NotInService(service, error), Some(reflection)) => {
                Box::pin(reflection.find_method(&service, method.name(), addresses, &self.files)).await.ok_or(error)
            }
        }
    }

    /// What [`method_at`](Self::method_at) would give, if that takes no call: because the method is known, or because
    /// a search that took in all of `addresses` has just failed. It is quick, however many servers were asked.
    #[doc(hidden)]
    pub fn method_now(&self, method: &Method, addresses: &[Address]) -> Option<Result<MethodDescriptor, Status>> {
        if let Err(malformed) = method.check() {
            return Some(Err(malformed));
        }
        let is_loaded = lock(&self.files).is_loaded(method.service(), self.short_names);
        let loaded = match &self.reflection {
            _ if is_loaded => Ok(()),
            Some(reflection) => Err(reflection.recent_failure(method.service(), addresses)?),
            None => Err(self.no_such_name(method.service())),
        };
        match (self.known(method, loaded), &self.reflection) {
            (Known::Answer(answer), _) => Some(answer),
            (Known::NotInService(_, error), None) => Some(Err(error)),
            (Known::NotInService(service, error), Some(reflection)) => {
                reflection.recent_failure(&path(&service, method.name()), addresses).map(|_| Err(error))
            }
        }
    }

    /// Why `server` did not give `method`, if it was asked and failed.
    #[doc(hidden)]
    pub fn failure_at(&self, method: &Method, server: &Address) -> Option<Status> {
        let failure = self.reflection.as_ref()?.failure_at(method.service(), server)?;
        (!is_refusal(&failure) || self.services_named(method.service()).is_empty()).then_some(failure)
    }

    /// Finds a service by its name. A near miss gets a suggestion.
    pub async fn service(&self, name: &str) -> Result<ServiceDescriptor, Status> {
        let loaded = self.load_at(name, &[]).await;
        match &self.candidates(name, loaded)?[..] {
            [only] => Ok(only.clone()),
            several => Err(ambiguous(name, several.iter().map(|service| service.full_name().to_owned()))),
        }
    }

    pub(crate) async fn load_at(&self, name: &str, addresses: &[Address]) -> Result<(), Status> {
        if lock(&self.files).is_loaded(name, self.short_names) {
            return Ok(());
        }
        match &self.reflection {
            Some(reflection) => Box::pin(reflection.load(name, addresses, &self.files, self.short_names)).await,
            None => Err(self.no_such_name(name)),
        }
    }

    fn no_such_name(&self, name: &str) -> Status {
        let hint = suggest::hint(name, lock(&self.files).services());
        Status::invalid_argument(format!("the schema has no `{name}`{hint}"))
    }

    fn known(&self, method: &Method, loaded: Result<(), Status>) -> Known {
        let services = match self.candidates(method.service(), loaded) {
            Ok(services) => services,
            Err(error) => return Known::Answer(Err(error)),
        };
        let (name, files) = (method.name(), lock(&self.files));
        let in_service = |service: &ServiceDescriptor| service.methods().find(|candidate| candidate.name() == name);
        let found: Vec<_> = services.iter().filter_map(in_service).collect();
        Known::Answer(match (&found[..], &services[..]) {
            ([only], _) => files.check_complete(only.full_name()).map(|()| only.clone()),
            ([], [service]) => match files.method_elsewhere(&path(service, name)) {
                Some(found) => Ok(found),
                None => {
                    let hint = suggest::hint(name, service.methods().map(|candidate| candidate.name().to_owned()));
                    let error = format!("`{}` has no method `{name}`{hint}", service.full_name());
                    return Known::NotInService(service.clone(), Status::invalid_argument(error));
                }
            },
            ([], _) => {
                let names: Vec<_> = services.iter().map(ServiceDescriptor::full_name).collect();
                Err(Status::invalid_argument(format!("none of {} has a method `{name}`", names.join(", "))))
            }
            _ => {
                let paths = found.iter().map(|method| path(method.parent_service(), name));
                Err(ambiguous(&format!("{}/{name}", method.service()), paths))
            }
        })
    }

    /// The services that `name` may stand for, at least one, given what came of loading it.
    fn candidates(&self, name: &str, loaded: Result<(), Status>) -> Result<Vec<ServiceDescriptor>, Status> {
        let services = self.services_named(name);
        match loaded {
            // A server that could not be asked may have a service of just this name.
            Err(error) if services.is_empty() || !is_refusal(&error) => Err(error),
            _ if services.is_empty() => Err(Status::invalid_argument(format!("`{name}` is a type, not a service"))),
            Err(_) => {
                lock(&self.files).set_expanded(name);
                Ok(services)
            }
            Ok(()) => Ok(services),
        }
    }

    fn services_named(&self, name: &str) -> Vec<ServiceDescriptor> {
        let files = lock(&self.files);
        let exact = files.pool().get_service_by_name(name);
        if exact.is_some() || !self.short_names {
            return Vec::from_iter(exact);
        }
        let mut services: Vec<_> =
            files.pool().services().filter(|found| is_short_for(name, found.full_name())).collect();
        // The built-in health service counts only where the schema has no other by this name.
        let added = files.services();
        let is_added = |service: &ServiceDescriptor| added.iter().any(|name| name == service.full_name());
        if services.iter().any(is_added) {
            services.retain(is_added);
        }
        services.sort_by(|a, b| a.full_name().cmp(b.full_name()));
        services
    }
}

pub(crate) fn path(service: &ServiceDescriptor, method: &str) -> String {
    format!("{}/{method}", service.full_name())
}

fn ambiguous(name: &str, candidates: impl Iterator<Item = String>) -> Status {
    Status::invalid_argument(format!("`{name}` could be {}", Vec::from_iter(candidates).join(" or ")))
}
