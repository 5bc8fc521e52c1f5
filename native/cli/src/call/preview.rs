//! What the first rows say of the run. Headers, widths and limits are settled before any call.

use super::codec::Signature;
use super::plan::{Plan, confirm_header};
use crate::json;
use crate::terminal::{self, counted};
use allcall::{Address, Method, Status};
use std::rc::Rc;

/// Methods that are looked up ahead of their calls.
const MAX_METHODS: usize = 32;

/// The shape of a run.
#[derive(Default)]
pub(super) struct Preview {
    /// The signatures that could be found.
    pub(super) signatures: Vec<Rc<Signature>>,
    pub(super) address_width: usize,
    /// The width of the methods' names, if there are several.
    pub(super) method_width: Option<usize>,
    /// The names of a table's columns.
    pub(super) input_columns: Vec<String>,
    /// The line of a table's header.
    pub(super) header_line: Option<u64>,
}

impl Preview {
    /// Looks at the rows that are ready. Fails for a schema error that no call could survive.
    pub(super) async fn of(plan: &mut Plan) -> Result<Self, Status> {
        let servers = plan.targets.servers();
        let address_width = servers.iter().map(|address| address.as_str().len()).max().unwrap_or(0);
        let mut preview = Self { address_width, ..Self::default() };
        // Each method with the first address that it is called at.
        let mut methods: Vec<(Method, Option<Address>)> = Vec::new();
        let mut add = |method: Method, address: Option<Address>| {
            if (address.is_some() || !servers.is_empty()) && methods.iter().all(|(known, _)| *known != method) {
                methods.push((method, address));
            }
        };
        if let (Some(method), false) = (&plan.rules.method, plan.rules.rows_are_calls) {
            add(method.clone(), None);
        }
        for parts in plan.rows.start().map(|row| row.parts(true)) {
            preview.address_width =
                preview.address_width.max(parts.address.as_ref().map_or(0, |own| own.len().min(60)));
            if let Some(method) = parts.method.map(|own| own.as_ref().into()).or_else(|| plan.rules.method.clone()) {
                add(method, parts.address.and_then(|own| own.parse().ok()));
            }
        }
        preview.method_width =
            methods.iter().map(|(method, _)| method.as_str().len()).max().filter(|_| methods.len() > 1);
        methods.truncate(MAX_METHODS);
        if methods.len() > 1 {
            plan.look_ahead(&methods).await;
        }
        for (method, address) in &methods {
            preview.signatures.extend(plan.signature(method, address.as_slice()).await?);
        }
        preview.read_header(plan)?;
        Ok(preview)
    }

    fn read_header(&mut self, plan: &Plan) -> Result<(), Status> {
        let Some((row, cells)) = plan.rows.ready().next().and_then(|row| Some((row, row.cells()?))) else {
            return Ok(());
        };
        self.signatures.first().map_or(Ok(()), |signature| confirm_header(row, signature))?;
        let (line, titles) = cells.header_place();
        if titles > 0 {
            let titles = counted(titles as u64, "title line");
            terminal::note(format_args!("{}: the header is on line {line}, below {titles}", plan.rules.name));
        }
        self.header_line = Some(line);
        self.input_columns
            .extend(json::members(&row.to_json()).into_iter().flatten().map(|(name, _)| name.into_owned()));
        Ok(())
    }

    /// Whether any of the calls is a server stream.
    pub(super) fn has_streams(&self) -> bool {
        self.signatures.iter().any(|signature| signature.is_stream)
    }
}
