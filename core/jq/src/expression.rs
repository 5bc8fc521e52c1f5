//! A compiled expression.

use crate::budget::Budget;
use crate::library::Data;
use crate::library::files::{self, ReadFile};
use crate::shortcut::Shortcut;
use crate::val::Val;
use crate::{Value, Variable, syntax, trial, variables};
use allcall_batch::Status;
use jaq_core::{Ctx, Filter, Vars};
use std::fmt;
use std::sync::Arc;

const MOST_RESULTS: usize = 1_000_000;
/// The most characters of an error's message.
const LONGEST_MESSAGE: usize = 400;

/// A jq expression. It is cheap to clone, and reads no environment variable or clock.
#[derive(Clone)]
pub struct Expression {
    compiled: Arc<Compiled>,
    /// Set by [`bound`](Self::bound).
    values: Option<Values>,
}

/// Gives the values of an expression's variables. A value stays on its thread, so it is made anew for each run.
type Values = Arc<dyn Fn() -> Vec<Value> + Send + Sync>;

struct Compiled {
    code: String,
    filter: Filter<Data>,
    shortcut: Option<Shortcut>,
    read_file: Option<ReadFile>,
    variables: Vec<Variable>,
}

impl Expression {
    /// Compiles `code`. An error is INVALID_ARGUMENT, and gives the position of the fault or the unknown name.
    pub fn parse(code: &str) -> Result<Self, Status> {
        Self::compile(code, None, Vec::new())
    }

    /// As [`parse`](Self::parse), with the function `file(PATH)`, which gives the bytes that `read_file` does.
    pub fn parse_with_files(code: &str, read_file: ReadFile) -> Result<Self, Status> {
        Self::compile(code, Some(read_file), Vec::new())
    }

    /// As [`parse`](Self::parse), but it may use [variables](Self::variables) that it does not bind.
    pub fn parse_with_variables(code: &str) -> Result<Self, Status> {
        Self::compile(code, None, variables::unbound(code)?)
    }

    /// The variables that need values from outside.
    pub fn variables(&self) -> &[Variable] {
        &self.compiled.variables
    }

    /// The same expression, for which `values` gives the value of each of its [variables](Self::variables) in turn.
    #[must_use]
    pub fn bound(&self, values: impl Fn() -> Vec<Value> + Send + Sync + 'static) -> Self {
        Self { compiled: self.compiled.clone(), values: Some(Arc::new(values)) }
    }

    fn compile(code: &str, read_file: Option<ReadFile>, variables: Vec<Variable>) -> Result<Self, Status> {
        let tree = syntax::parse(code)?;
        let shortcut = Shortcut::of(&tree);
        let filter = syntax::compile(tree, Vec::new(), read_file.is_some(), &variables);
        let filter = filter.map_err(|uncompiled| uncompiled.status)?;
        let compiled = Arc::new(Compiled { code: code.to_owned(), filter, shortcut, read_file, variables });
        Ok(Self { compiled, values: None })
    }

    /// The code, as it was given.
    pub fn text(&self) -> &str {
        &self.compiled.code
    }

    /// All the results for `input`. An error is INVALID_ARGUMENT.
    ///
    /// A run fails when it passes a limit on its results, its steps, the size of a value or its depth of recursion.
    /// It may use a little over 1 MiB of the thread's stack. The time of a single step, such as a sort, a comparison
    /// or a search with a regular expression, is bounded only by the size of its values.
    pub fn run(&self, input: &Value) -> Result<Vec<Value>, Status> {
        self.run_with(input, self.bound_values())
    }

    /// As [`run`](Self::run), with a value for each of its [variables](Self::variables).
    pub fn run_with(&self, input: &Value, values: impl IntoIterator<Item = Value>) -> Result<Vec<Value>, Status> {
        let input = input.val()?;
        if let Some(result) = self.compiled.shortcut.as_ref().and_then(|shortcut| shortcut.run(input)) {
            return Ok(vec![Value::new(result)]);
        }
        let values = self.vals(values)?;
        let results = || match &self.compiled.read_file {
            Some(read_file) => files::reading(read_file, || self.results(input, &values)),
            None => self.results(input, &values),
        };
        match Budget::for_input(values.iter().map(Val::size).fold(input.size(), usize::saturating_add)).run(results) {
            (_, Some(limit)) => Err(Status::invalid_argument(limit.to_string())),
            (results, None) => results,
        }
    }

    /// Tries the expression on a [`Value::example`], or on a result of another expression's `check`.
    ///
    /// The only error is that of a name that is no field, also in a branch that the example does not take. Any other
    /// may be due to the example, and gives no results.
    pub fn check(&self, input: &Value) -> Result<Vec<Value>, Status> {
        self.check_with(input, self.bound_values())
    }

    /// As [`check`](Self::check), with a value or an example for each of its [variables](Self::variables).
    pub fn check_with(&self, input: &Value, values: impl IntoIterator<Item = Value>) -> Result<Vec<Value>, Status> {
        let (Compiled { code, filter, variables, .. }, values) = (&*self.compiled, self.vals(values)?);
        let results = trial::check(code, filter, input.val()?, (variables, &values));
        Ok(results.map_err(|error| failure(&error))?.into_iter().map(Value::new).collect())
    }

    /// Its first result for null and these examples of its [variables](Self::variables), if it gives one soon.
    pub fn first_of_trial(&self, values: impl IntoIterator<Item = Value>) -> Option<Value> {
        let (filter, variables) = (&self.compiled.filter, Vars::new(self.vals(values).ok()?));
        let first = || filter.id.run((Ctx::<Data>::new(&filter.lut, variables), Val::Null)).next()?.ok();
        match Budget::TRIAL.run(first) {
            (first, None) => first.map(Value::new),
            _ => None,
        }
    }

    fn bound_values(&self) -> Vec<Value> {
        self.values.as_ref().map_or_else(Vec::new, |values| values())
    }

    fn vals(&self, values: impl IntoIterator<Item = Value>) -> Result<Vec<Val>, Status> {
        let mut values = values.into_iter();
        let next = |variable: &Variable| match values.next() {
            Some(value) => value.val().cloned(),
            None => Err(Status::invalid_argument(format!("`{}` has no value", variable.spelled()))),
        };
        self.compiled.variables.iter().map(next).collect()
    }

    fn results(&self, input: &Val, values: &[Val]) -> Result<Vec<Value>, Status> {
        let (filter, mut results) = (&self.compiled.filter, Vec::new());
        let variables = Vars::new(values.iter().cloned());
        for output in filter.id.run((Ctx::<Data>::new(&filter.lut, variables), input.clone())) {
            if results.len() == MOST_RESULTS {
                return Err(Status::invalid_argument(format!("the expression has more than {MOST_RESULTS} results")));
            }
            // Only a limit halts a run, and its own error then replaces this one.
            let error =
                |exception: jaq_core::Exn<'_, Val>| exception.get_err().map_or(Val::Null, |error| error.into_val());
            results.push(Value::new(output.map_err(|exception| failure(&error(exception)))?));
        }
        Ok(results)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.compiled.code).finish()
    }
}

/// The status for what an expression has raised, on one short line.
fn failure(error: &Val) -> Status {
    let Val::String(text, _) = error else {
        return Status::invalid_argument(format!("the expression raised the error {error}"));
    };
    let mut message = String::new();
    for (index, letter) in text.lossy().chars().enumerate() {
        if index == LONGEST_MESSAGE {
            message.push('…');
            break;
        }
        match letter.is_control() {
            true => message.extend(letter.escape_default()),
            false => message.push(letter),
        }
    }
    Status::invalid_argument(message)
}
