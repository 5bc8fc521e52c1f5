//! A function of a row or a reply: jq, or a closure.

use crate::value::Value;
use allcall_batch::{MaybeSendSync, Status};
#[cfg(feature = "jq")]
use allcall_jq as jq;

use std::{fmt, sync::Arc};

trait Function: MaybeSendSync {
    fn call(&self, json: &str) -> Result<Vec<String>, Status>;

    fn name(&self) -> Option<&str> {
        None
    }
}

struct Named<F>(&'static str, F);

impl<F: Function> Function for Named<F> {
    fn call(&self, json: &str) -> Result<Vec<String>, Status> {
        self.1.call(json)
    }

    fn name(&self) -> Option<&str> {
        Some(self.0)
    }
}

impl<F: Fn(&str) -> Result<Vec<String>, Status> + MaybeSendSync> Function for F {
    fn call(&self, json: &str) -> Result<Vec<String>, Status> {
        self(json)
    }
}

/// Takes a row or a reply, and gives any number of results. A [`JobOptions`](crate::JobOptions) maps, checks, selects
/// and pages by it.
///
/// It runs beside the job's connections, so it must not block. If it fails, that row or call fails alone.
#[derive(Clone)]
pub struct Expression(Kind);

#[derive(Clone)]
enum Kind {
    Closure(Arc<dyn Function>),
    #[cfg(feature = "jq")]
    Jq(jq::Expression),
    #[cfg(feature = "jq")]
    OfValues(Arc<dyn OfValues>),
}

#[cfg(feature = "jq")]
trait OfValues: Fn(&jq::Value) -> Result<jq::Value, Status> + MaybeSendSync {}

#[cfg(feature = "jq")]
impl<F: Fn(&jq::Value) -> Result<jq::Value, Status> + MaybeSendSync> OfValues for F {}

impl Expression {
    /// A closure that takes JSON text, and gives the JSON text of each result.
    pub fn new(function: impl Fn(&str) -> Result<Vec<String>, Status> + MaybeSendSync + 'static) -> Self {
        Self(Kind::Closure(Arc::new(function)))
    }

    /// As [`new`](Self::new), with a name by which messages tell it from a job's other closures.
    pub fn named(
        name: &'static str,
        function: impl Fn(&str) -> Result<Vec<String>, Status> + MaybeSendSync + 'static,
    ) -> Self {
        Self(Kind::Closure(Arc::new(Named(name, function))))
    }

    /// A closure that says whether the JSON text of a reply is as [expected](crate::JobOptions::expect).
    pub fn test(test: impl Fn(&str) -> bool + MaybeSendSync + 'static) -> Self {
        Self::new(move |json| Ok(vec![test(json).to_string()]))
    }

    /// A jq program, with the feature `jq`. It sees the fields of a message by either spelling, and with their defaults.
    ///
    /// # Errors
    /// If `code` is not jq.
    #[cfg(feature = "jq")]
    pub fn jq(code: &str) -> Result<Self, Status> {
        jq::Expression::parse(code).map(|expression| Self(Kind::Jq(expression)))
    }

    /// As [`jq`](Self::jq), with the function `file(PATH)`, which gives the bytes that `read` does.
    ///
    /// # Errors
    /// If `code` is not jq.
    #[cfg(feature = "jq")]
    pub fn jq_with_files(
        code: &str,
        read: impl Fn(&str) -> std::io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Result<Self, Status> {
        jq::Expression::parse_with_files(code, Arc::new(read)).map(|expression| Self(Kind::Jq(expression)))
    }

    /// A closure with one result, which needs no JSON text.
    #[cfg(feature = "jq")]
    #[doc(hidden)]
    pub fn of_values(function: impl Fn(&jq::Value) -> Result<jq::Value, Status> + MaybeSendSync + 'static) -> Self {
        Self(Kind::OfValues(Arc::new(function)))
    }

    /// A jq program that has been compiled already.
    #[cfg(feature = "jq")]
    #[doc(hidden)]
    pub fn compiled(expression: jq::Expression) -> Self {
        Self(Kind::Jq(expression))
    }

    /// Its code, if it is jq.
    pub fn code(&self) -> Option<&str> {
        match &self.0 {
            Kind::Closure(_) => None,
            #[cfg(feature = "jq")]
            Kind::OfValues(_) => None,
            #[cfg(feature = "jq")]
            Kind::Jq(expression) => Some(expression.text()),
        }
    }

    pub(crate) fn run(&self, input: &Value) -> Result<Vec<Value>, Status> {
        let results = match &self.0 {
            Kind::Closure(function) => {
                function.call(&input.to_json()).and_then(|all| all.iter().map(|json| Value::checked(json)).collect())
            }
            #[cfg(feature = "jq")]
            Kind::Jq(expression) => expression.run(&input.0).map(|all| all.into_iter().map(Value).collect()),
            #[cfg(feature = "jq")]
            Kind::OfValues(function) => function(&input.0).map(|result| vec![Value(result)]),
        };
        results.map_err(|error| self.named_in(error))
    }

    /// Tries it on an example before any call. It fails only if real replies would too, and may give no results.
    #[cfg_attr(not(feature = "jq"), allow(unused_variables, clippy::unnecessary_wraps))]
    pub(crate) fn try_out(&self, example: &Value) -> Result<Vec<Value>, Status> {
        match &self.0 {
            Kind::Closure(_) => Ok(Vec::new()),
            #[cfg(feature = "jq")]
            Kind::OfValues(_) => Ok(Vec::new()),
            #[cfg(feature = "jq")]
            Kind::Jq(expression) => match expression.check(&example.0) {
                Ok(results) => Ok(results.into_iter().map(Value).collect()),
                Err(error) => Err(self.named_in(error)),
            },
        }
    }

    /// What can be told of it without running it.
    #[cfg(feature = "arrow")]
    pub(crate) fn outline(&self) -> Vec<jq::outline::Step> {
        match &self.0 {
            Kind::Closure(_) | Kind::OfValues(_) => vec![jq::outline::Step::Unknown],
            Kind::Jq(expression) => expression.outline(),
        }
    }

    pub(crate) fn named_in(&self, error: Status) -> Status {
        error.within(self)
    }
}

/// Its code or its name in quotes, shortened, or "the function".
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.0 {
            Kind::Closure(function) => function.name(),
            #[cfg(feature = "jq")]
            Kind::OfValues(_) => None,
            #[cfg(feature = "jq")]
            Kind::Jq(expression) => Some(expression.text()),
        };
        let Some(code) = name else { return f.write_str("the function") };
        match code.char_indices().nth(80) {
            Some((end, _)) => write!(f, "`{}…`", &code[..end]),
            None => write!(f, "`{code}`"),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expression({self})")
    }
}
