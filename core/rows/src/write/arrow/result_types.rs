//! The columns of a table of result rows, and how they follow the rows.

use super::foresee::ResponseSource;
use super::from_json::FromJson;
use super::types::{Member, Members, Type};
use super::widen::{fits, widen};
use allcall_batch::{Method, Status};
use allcall_schema::parts::{Fault, Scanner};
use allcall_schema::{BytesAs, MethodDescriptor};
use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};

pub(super) const RESPONSE: &str = "response";
/// The column for the whole reply of a failed call, where `response` is for what the job selects.
pub(super) const REPLY: &str = "reply";

/// What a job's first rows say of its results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Foreseen {
    /// Without a reply's type.
    pub(crate) source: ResponseSource,
    pub(crate) is_raw: bool,
    /// The methods that have been found.
    pub(crate) methods: Vec<MethodDescriptor>,
    /// The columns of an input of Arrow.
    pub(crate) input: Option<SchemaRef>,
}

/// The types of the columns of a job's result rows. From [`Preview::result_types`](crate::Preview::result_types).
///
/// They come from the schema, the expressions and the input. What those do not tell is inferred from the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultTypes {
    /// In the order of a row's members.
    pub(super) columns: Vec<ResultColumn>,
    bytes: BytesAs,
    /// Whether anything was known of the replies.
    has_schema: bool,
    is_reshaped: bool,
    has_each: bool,
    /// If rows may call any method: those that the type of `response` is for.
    methods: Option<Vec<Method>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ResultColumn {
    pub(super) name: String,
    pub(super) of_type: Type,
    /// A column that only some jobs have is left out until a row has it.
    pub(super) is_present: bool,
}

/// What a row has said of its call, in the members before `response`.
#[derive(Default)]
pub(super) struct CallSoFar {
    has_failed: bool,
    is_of_other_method: bool,
}

impl Default for ResultTypes {
    fn default() -> Self {
        let (plain, text) = (Type::Plain, || Type::TEXT);
        let metadata = || Type::Map(DataType::Utf8, Box::new(Type::TEXT));
        let columns = [
            ("index", plain(DataType::Int64), true),
            ("address", text(), true),
            ("seq", plain(DataType::Int64), false),
            ("method", text(), true),
            ("code", plain(DataType::Int32), true),
            ("status", text(), true),
            ("message", text(), true),
            (RESPONSE, Type::Unknown, true),
            (REPLY, Type::Json, false),
            ("details", Type::Json, true),
            ("attempts", plain(DataType::Int32), true),
            ("elapsed_ms", plain(DataType::Float64), true),
            ("sent", plain(DataType::Boolean), true),
            ("time", plain(DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()))), false),
            ("headers", metadata(), false),
            ("trailers", metadata(), false),
            ("input", Type::Unknown, false),
            ("job", text(), false),
        ];
        let columns =
            columns.map(|(name, of_type, is_present)| ResultColumn { name: name.into(), of_type, is_present });
        let bytes = BytesAs::Base64;
        Self { columns: columns.into(), bytes, has_schema: false, is_reshaped: false, has_each: false, methods: None }
    }
}

impl ResultTypes {
    pub(crate) fn of(preview: &crate::Preview) -> Self {
        let Foreseen { source, is_raw, methods, input } = &preview.foreseen;
        let mut types = Self {
            bytes: source.bytes,
            has_schema: *is_raw || !methods.is_empty(),
            is_reshaped: preview.is_reshaped,
            has_each: source.has_each,
            methods: (preview.may_vary && !is_raw && !methods.is_empty())
                .then(|| methods.iter().map(name_of).collect()),
            ..Self::default()
        };
        let replies = methods.iter().map(|method| Some(method.output())).chain(is_raw.then_some(None));
        let mut foreseen = replies.map(|reply| ResponseSource { reply, ..source.clone() }.foresee(&Type::Unknown));
        if let Some(first) = foreseen.next() {
            let of_type = if foreseen.all(|other| other == first) { first } else { types.of_mixed_methods() };
            types.column(RESPONSE).of_type = of_type;
        }
        types.column("seq").is_present = preview.has_streams();
        types.column(REPLY).is_present = preview.is_reshaped;
        if preview.copies_input && !preview.input_columns.is_empty() {
            let fields = input.iter().flat_map(|input| input.fields());
            let typed: Members = fields.map(|field| Member::new(field.name().trim(), Type::of_field(field))).collect();
            let members = preview.input_columns.iter().map(|name| {
                let position = typed.position(name).or_else(|| typed.position_by_any_spelling(name));
                let of_type = position.map(|position| typed.all()[position].of_type.clone()).unwrap_or_default();
                Member::new(name, storable(of_type.with_base64()))
            });
            let input = types.column("input");
            (input.of_type, input.is_present) = (Type::Struct(members.collect()), true);
        }
        types
    }

    /// The types of an earlier table of results.
    #[doc(hidden)]
    pub fn of_schema(schema: &Schema) -> Self {
        let mut types = Self::default();
        if let Ok(response) = schema.field_with_name(RESPONSE) {
            types.column(RESPONSE).of_type = Type::of_field(response);
        }
        types
    }

    /// These types or, if this run has no schema, that of the responses of an `earlier` run of the same job.
    #[must_use]
    pub fn or(mut self, mut earlier: Self) -> Self {
        if !self.has_schema {
            self.column(RESPONSE).of_type = std::mem::take(&mut earlier.column(RESPONSE).of_type);
        }
        self
    }

    /// Changes the types as little as it takes for a row of JSON Lines to fit.
    ///
    /// # Errors
    /// If `row` is not a JSON object.
    #[doc(hidden)]
    pub fn widen(&mut self, row: &str) -> Result<(), Status> {
        let members = Scanner::new(row).members().map_err(|fault| not_a_row(&fault))?;
        let (mut call, mut next, reader) = (CallSoFar::default(), 0, self.reader());
        for (name, json) in members {
            if self.note(&mut call, &name, json) {
                self.methods = None;
                self.column(RESPONSE).of_type = self.of_mixed_methods();
            }
            let name = if name == RESPONSE && self.is_whole_reply(&call, json) { REPLY } else { &name };
            let position = self.position(name, next).unwrap_or_else(|| {
                self.columns.insert(next, ResultColumn { name: name.into(), of_type: Type::Unknown, is_present: true });
                next
            });
            self.columns[position].is_present = true;
            widen(&mut self.columns[position].of_type, json, reader);
            next = position + 1;
        }
        Ok(())
    }

    pub(super) fn reader(&self) -> FromJson {
        FromJson { bytes: self.bytes, is_given: false }
    }

    /// The position of a column, which is most often `from` or soon after it.
    pub(super) fn position(&self, name: &str, from: usize) -> Option<usize> {
        (from..self.columns.len()).chain(0..from).find(|&position| self.columns[position].name == name)
    }

    /// Takes note of a row's member. Returns true if it shows that `response` has replies of an unforeseen method.
    pub(super) fn note(&self, call: &mut CallSoFar, name: &str, json: &str) -> bool {
        match (name, &self.methods) {
            ("method", Some(methods)) => {
                call.is_of_other_method = !methods.contains(&json.trim_matches('"').into());
            }
            ("code", _) => call.has_failed = json != "0",
            _ => {}
        }
        // The messages of a stream name no method, so any call that reached its server counts.
        self.methods.is_some() && call.is_of_other_method && matches!((name, json), ("code", "0") | ("sent", "true"))
    }

    /// Whether a row's response may be the whole reply, in place of what the job selects.
    pub(super) fn may_be_whole_reply(&self, call: &CallSoFar) -> bool {
        self.is_reshaped && call.has_failed
    }

    /// Whether the `response` of a failed call is its whole reply, and not what the job selects.
    ///
    /// The row does not say. With `each` it always is. Otherwise it is if it does not fit the column of responses.
    pub(super) fn is_whole_reply(&self, call: &CallSoFar, json: &str) -> bool {
        let response = self.columns.iter().find(|column| column.name == RESPONSE);
        self.may_be_whole_reply(call)
            && (self.has_each || !response.is_some_and(|column| fits(&column.of_type, json, self.reader())))
    }

    /// One struct for several types of message would show each with the others' fields.
    fn of_mixed_methods(&self) -> Type {
        if self.is_reshaped { Type::Unknown } else { Type::Json }
    }

    fn column(&mut self, name: &str) -> &mut ResultColumn {
        self.columns.iter_mut().find(|column| column.name == name).expect("every table has a row's own columns")
    }
}

pub(super) fn not_a_row(fault: &Fault) -> Status {
    Status::invalid_argument(format!("it is not a result row: {fault}"))
}

fn name_of(method: &MethodDescriptor) -> Method {
    format!("{}/{}", method.parent_service().full_name(), method.name()).into()
}

/// Parquet has no unit of seconds, and its dates count days.
fn storable(mut of_type: Type) -> Type {
    of_type.change_leaves(&|leaf| match leaf {
        Type::Plain(DataType::Timestamp(unit @ TimeUnit::Second, _) | DataType::Time32(unit)) => {
            *unit = TimeUnit::Millisecond;
        }
        Type::Plain(date @ DataType::Date64) => *date = DataType::Date32,
        _ => {}
    });
    of_type
}
