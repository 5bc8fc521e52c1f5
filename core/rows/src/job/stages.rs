//! What is done with a reply once it is decoded: expect → next page → each → select.

use crate::Expression;
use crate::tags::Shown;
use crate::value::{ReplyType, Value};
use allcall_batch::{Code, Hint, Status};

/// How the request for the next page is found.
#[derive(Clone, Debug, Default)]
pub(super) enum Paging {
    #[default]
    None,
    Tokens,
    Next(Expression),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Stages {
    pub(super) expects: Vec<Expression>,
    pub(super) paging: Paging,
    pub(super) each: Option<Expression>,
    pub(super) selects: Vec<Expression>,
    pub(super) gives_bytes: bool,
    /// In a job with batches, result `i` of `each` belongs to row `i`. So one that `select` drops must leave a gap.
    pub(super) keeps_places: bool,
    pub(super) max_messages: Option<u64>,
    /// Whether what is selected is written for typed columns.
    #[cfg(feature = "arrow")]
    pub(super) has_plain_numbers: bool,
    /// Makes each response a cell of an Arrow column.
    #[cfg(feature = "arrow")]
    pub(super) typed: Option<std::sync::Arc<crate::write::arrow::TypedResponses>>,
}

/// What the stages make of a reply that they accept.
pub(super) struct Accepted {
    /// Its responses: one, or none if it was selected away, or any number with `each`.
    pub(super) responses: Vec<Shown>,
    /// The JSON of the fields to change for the next page.
    pub(super) changes: Option<String>,
}

impl Stages {
    pub(super) fn are_pages(&self) -> bool {
        !matches!(self.paging, Paging::None)
    }

    /// Whether a response is something other than the whole reply.
    pub(super) fn reshape(&self) -> bool {
        self.each.is_some() || !self.selects.is_empty()
    }

    #[cfg(feature = "arrow")]
    pub(super) fn has_next(&self) -> bool {
        matches!(self.paging, Paging::Next(_))
    }

    /// Whether the responses are cells of an Arrow column.
    pub(super) fn are_typed(&self) -> bool {
        #[cfg(feature = "arrow")]
        return self.typed.is_some();
        #[cfg(not(feature = "arrow"))]
        false
    }

    pub(super) fn are_absent(&self) -> bool {
        self.expects.is_empty()
            && !self.are_typed()
            && !self.are_pages()
            && !self.reshape()
            && !self.gives_bytes
            && self.max_messages.is_none()
    }

    /// Finds the faults that every reply would show. Returns the members of the responses, if it can tell them.
    pub(super) fn try_out(&self, reply_type: &ReplyType) -> Result<Option<Vec<String>>, Status> {
        let Some(example) = reply_type.example() else { return Ok(None) };
        let next = if let Paging::Next(next) = &self.paging { Some(next) } else { None };
        for expression in self.expects.iter().chain(next) {
            expression.try_out(&example)?;
        }
        let mut response = Some(example);
        for expression in self.each.iter().chain(&self.selects) {
            let Some(input) = response else { break };
            response = expression.try_out(&input)?.into_iter().next();
        }
        Ok(response.and_then(|response| response.member_names()))
    }

    /// Runs the stages. A failure comes with the response to keep in its row.
    pub(super) fn apply(&self, json: String, reply_type: &ReplyType) -> Result<Accepted, (Status, Shown)> {
        let reply = reply_type.value(&json);
        if let Err(status) = self.expect(&reply) {
            let selected = if self.reshape() && self.each.is_none() { self.select(reply) } else { Ok(None) };
            return match selected {
                Ok(Some(selected)) => Err((status, Shown::Json(selected.to_json()))),
                _ => Err((status, self.whole(json))),
            };
        }
        let accepted = self.changes(&reply).and_then(|changes| {
            let is_whole = !self.reshape() && !self.are_typed();
            Ok((changes, if is_whole { None } else { Some(self.responses(reply)?) }))
        });
        match accepted {
            Ok((changes, responses)) => {
                Ok(Accepted { changes, responses: responses.unwrap_or_else(|| vec![Shown::Json(json)]) })
            }
            Err(status) => Err((status, self.whole(json))),
        }
    }

    /// A whole reply, as a row keeps it.
    pub(super) fn whole(&self, json: String) -> Shown {
        if self.reshape() { Shown::Unselected(json) } else { Shown::Json(json) }
    }

    fn expect(&self, reply: &Value) -> Result<(), Status> {
        for expression in &self.expects {
            let results = expression.run(reply)?;
            let other = results.iter().find(|result| !result.is_true()).map(Value::to_json);
            let message = match other.as_deref() {
                None if !results.is_empty() => continue,
                None => format!("the reply is not as expected: {expression} gives no result"),
                Some("false") => format!("the reply is not as expected: {expression} is false"),
                Some(_) => format!("the reply is not as expected: {expression} gives neither true nor false"),
            };
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        Ok(())
    }

    fn changes(&self, reply: &Value) -> Result<Option<String>, Status> {
        let Paging::Next(next) = &self.paging else { return Ok(None) };
        match at_most_one(next, reply, None)?.map(|changes| changes.to_json()) {
            Some(json) if json.starts_with('{') => Ok(Some(json)),
            Some(json) if json != "null" && json != "false" => {
                Err(next
                    .named_in(Status::invalid_argument("it must give an object of the fields to change, or nothing")))
            }
            _ => Ok(None),
        }
    }

    fn responses(&self, reply: Value) -> Result<Vec<Shown>, Status> {
        let Some(each) = &self.each else {
            return self.select(reply)?.map(|response| self.shown(&response)).into_iter().collect();
        };
        let shown = each.run(&reply)?.into_iter().filter_map(|item| match self.select(item) {
            Ok(None) => self.keeps_places.then(|| Ok(Shown::nothing())),
            selected => selected.transpose().map(|response| self.shown(&response?)),
        });
        shown.collect()
    }

    fn select(&self, mut value: Value) -> Result<Option<Value>, Status> {
        for expression in &self.selects {
            let Some(result) = at_most_one(expression, &value, Some(Hint::RowForEach))? else { return Ok(None) };
            value = result;
        }
        Ok(Some(value))
    }

    fn shown(&self, response: &Value) -> Result<Shown, Status> {
        #[cfg(feature = "arrow")]
        if let Some(typed) = &self.typed {
            return typed.of_value(response);
        }
        #[cfg(feature = "arrow")]
        if self.has_plain_numbers && !self.gives_bytes {
            return Ok(Shown::Json(response.0.to_exact_json(false)));
        }
        if !self.gives_bytes {
            return Ok(Shown::Json(response.to_json()));
        }
        let bytes = response
            .to_bytes()
            .ok_or_else(|| Status::invalid_argument("what is selected is neither bytes nor a string"));
        bytes.map(|bytes| Shown::Bytes(bytes.into()))
    }
}

fn at_most_one(expression: &Expression, input: &Value, hint: Option<Hint>) -> Result<Option<Value>, Status> {
    let mut results = expression.run(input)?;
    if results.len() > 1 {
        return Err(Status::invalid_argument(format!("{expression} gives several results, not one")).with_hint(hint));
    }
    Ok(results.pop())
}
