//! The name of the method that a call invokes.

use crate::Status;
use std::{fmt, str::FromStr, sync::Arc};

/// A gRPC method: `pkg.Service/Method`, also with a leading `/` or with a dot for the slash.
///
/// `From<&str>` accepts any text, and a call to a malformed method fails alone. Use `parse` to
/// find out at once. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Method(Arc<Parts>);

#[derive(PartialEq, Eq, Hash)]
struct Parts {
    path: String,
    well_formed: bool,
}

impl Method {
    /// Takes an HTTP path exactly as it is, as TensorFlow's ops do: only `/pkg.Service/Method` is well formed.
    pub fn from_path(path: &str) -> Self {
        let is_name = |name: &str| {
            name.bytes().any(|byte| byte != b'.')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let names = path.strip_prefix('/').and_then(|rest| rest.split_once('/'));
        let well_formed = names.is_some_and(|(service, method)| is_name(service) && is_name(method));
        Self(Arc::new(Parts { path: path.to_owned(), well_formed }))
    }

    /// The HTTP path: `/pkg.Service/Method`.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The path without its leading slash: `pkg.Service/Method`.
    pub fn as_str(&self) -> &str {
        self.path().strip_prefix('/').unwrap_or(self.path())
    }

    /// The service's full name: `pkg.Service`.
    pub fn service(&self) -> &str {
        self.as_str().split_once('/').map_or("", |(service, _)| service)
    }

    /// The method's own name.
    pub fn name(&self) -> &str {
        self.as_str().split_once('/').map_or(self.as_str(), |(_, name)| name)
    }

    /// Fails as INVALID_ARGUMENT if the name is malformed.
    pub fn check(&self) -> Result<(), Status> {
        if self.0.well_formed {
            return Ok(());
        }
        let hint = if self.path().starts_with('/') { "" } else { "/" };
        let name = self.as_str();
        Err(Status::invalid_argument(format!("`{name}` is not a method; write it as {hint}package.Service/Method")))
    }
}

impl From<&str> for Method {
    fn from(text: &str) -> Self {
        let text = text.trim_ascii();
        let text = text.strip_prefix(['/', '.']).unwrap_or(text);
        match text.rsplit_once('.').filter(|_| !text.contains('/')) {
            Some((service, name)) => Self::from_path(&format!("/{service}/{name}")),
            None => Self::from_path(&format!("/{text}")),
        }
    }
}

impl From<String> for Method {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Method {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Method> for Method {
    fn from(method: &Method) -> Self {
        method.clone()
    }
}

impl FromStr for Method {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let method = Self::from(text);
        method.check().map(|()| method)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}
