//! What the first rows say of a run. A CSV header, a table's widths and the concurrency are settled before any call.

use super::Job;
use super::input::Input;
use super::methods::Signature;
use super::routing::servers_ahead;
use allcall_batch::{Address, CallKind, Method, Status};
use allcall_schema::{BytesAs, MessageDescriptor};
use futures_util::future::join_all;

/// The most methods that are looked up ahead of their calls.
const MOST_METHODS: usize = 32;

/// What a run is like, as far as its first rows tell. The default is a run of unary calls with responses of unknown type.
#[derive(Clone, Debug, Default)]
pub struct Preview {
    /// The type of the responses, if all that were seen have the same.
    pub(crate) response: Option<MessageDescriptor>,
    /// Whether later rows may call other methods.
    pub(crate) may_vary: bool,
    pub(crate) proto_names: bool,
    pub(super) bytes: BytesAs,
    pub(crate) copies_input: bool,
    /// The names of the columns that come back, if they are known.
    pub(crate) input_columns: Vec<String>,
    /// Whether the responses are not whole replies, and their members if those could be foreseen.
    pub(crate) is_reshaped: bool,
    pub(crate) members: Option<Vec<String>>,
    pub(super) has_streams: bool,
    /// Whether a call may hold its permit for as long as its server likes.
    pub(super) has_open_streams: bool,
    pub(super) length: Option<u64>,
    has_batches: bool,
    has_signature: bool,
    methods: Vec<Method>,
    longest_address: usize,
    header_line: Option<u64>,
    #[cfg(feature = "arrow")]
    pub(crate) foreseen: crate::write::arrow::Foreseen,
}

impl Preview {
    /// How many calls the run makes, if that is known.
    pub fn calls(&self) -> Option<u64> {
        self.length
    }

    /// Whether the responses are selected from the replies, and are not the whole of them.
    pub fn is_reshaped(&self) -> bool {
        self.is_reshaped
    }

    /// Whether any of the calls has messages: it is a server stream, has pages or has its replies split.
    pub fn has_streams(&self) -> bool {
        self.has_streams
    }

    /// Whether a call takes several rows. Each still gets a result row, so the counts are of rows and not of calls.
    pub fn has_batches(&self) -> bool {
        self.has_batches
    }

    /// Whether any method has been found.
    pub fn has_schema(&self) -> bool {
        self.has_signature
    }

    /// The methods that are called.
    pub fn methods(&self) -> &[Method] {
        &self.methods
    }

    /// The length of the longest address.
    pub fn longest_address(&self) -> usize {
        self.longest_address
    }

    /// If the input is a table, the line of its header.
    pub fn header_line(&self) -> Option<u64> {
        self.header_line
    }

    /// What the job says by itself.
    pub(super) fn of_job(job: &Job) -> Self {
        Self {
            proto_names: job.options.proto_names,
            bytes: job.options.bytes,
            copies_input: job.options.copies_input || !job.options.kept.is_empty(),
            input_columns: if job.options.copies_input { Vec::new() } else { job.options.kept.clone() },
            has_batches: job.options.has_batches(),
            may_vary: job.reads_calls,
            is_reshaped: job.options.stages.reshape() || job.options.function.is_some(),
            has_streams: (job.options.stages.each.is_some() || job.options.stages.are_pages())
                && !job.options.has_batches(),
            longest_address: job.targets.servers().iter().map(|address| address.as_str().len()).max().unwrap_or(0),
            #[cfg(feature = "arrow")]
            foreseen: crate::write::arrow::Foreseen {
                source: job.options.response_source(None),
                is_raw: job.options.is_raw && job.options.function.is_none(),
                ..Default::default()
            },
            ..Self::default()
        }
    }

    /// Looks at the rows ahead. Fails for a schema error that no call could survive.
    pub(super) async fn of(job: &mut Job, input: &mut Input) -> Result<Self, Status> {
        let mut preview = Self::of_job(job);
        let usual = job.options.method.clone();
        let mut methods = preview.read_rows(job, input);
        methods.truncate(MOST_METHODS);
        let methods = Vec::from_iter(methods.into_iter().map(|(method, own)| {
            let others = servers_ahead(input, &method, usual.as_ref());
            (method, Vec::from_iter(own), others)
        }));
        if methods.len() > 1 {
            let job = &*job;
            // The searches run side by side here, and the loop below finds their results.
            join_all(
                methods.iter().map(async |(method, own, others)| {
                    job.methods.search(method, &job.servers_to_ask(own, others)).await
                }),
            )
            .await;
        }
        for (method, own, others) in methods {
            let Ok(signature) = job.signature(&method, &own, || others).await? else { continue };
            if let (Some(first), Some(message), false) =
                (input.ahead().next(), &signature.request, preview.has_signature)
            {
                first.confirm_header(message)?;
            }
            if !preview.may_vary {
                signature.check_base().await?;
            }
            preview.add(&signature);
        }
        for method in &mut preview.methods {
            *method = job.methods.full_name(method).clone();
        }
        Ok(preview)
    }

    pub(super) fn add(&mut self, signature: &Signature) {
        self.has_open_streams |= signature.kind == CallKind::ServerStream && !self.has_batches;
        self.has_streams |= self.has_open_streams;
        #[cfg(feature = "arrow")]
        self.foreseen.methods.extend(signature.replies.as_ref().and_then(|replies| replies.method()).cloned());
        let members = signature.replies.as_ref().and_then(|replies| replies.members.as_ref());
        if !std::mem::replace(&mut self.has_signature, true) {
            (self.response, self.members) = (signature.response.clone(), members.cloned());
        } else if (&self.response, self.members.as_ref()) != (&signature.response, members) {
            (self.response, self.members) = (None, None);
        }
    }

    /// Returns each method that has a server to call, with the first address of its own that a row gives for it.
    fn read_rows(&mut self, job: &Job, input: &Input) -> Vec<(Method, Option<Address>)> {
        let mut methods: Vec<(Method, Option<Address>)> = Vec::new();
        let mut add = |method: Option<Method>, own: Option<Address>| {
            if let Some(method) = method
                && (own.is_some() || !job.targets.servers().is_empty())
                && methods.iter().all(|(known, _)| *known != method)
            {
                methods.push((method, own));
            }
        };
        self.may_vary |= input.ahead().any(|row| row.is_call());
        if !self.may_vary {
            add(job.options.method.clone(), None);
        }
        for parts in input.ahead().take(256).map(|row| row.parts()) {
            self.longest_address = self.longest_address.max(parts.address.map_or(0, str::len));
            let method = parts.method.map(Method::from).or_else(|| job.options.method.clone());
            add(
                method,
                parts.address.and_then(|own| own.parse().ok()).filter(|own| !job.targets.exclusions().cover(own)),
            );
        }
        if let Some(cells) = input.ahead().next().and_then(|row| row.cells()) {
            self.header_line = Some(cells.header_line());
            #[cfg(feature = "arrow")]
            {
                self.foreseen.input = cells.arrow_schema().cloned();
            }
            if job.options.copies_input {
                self.input_columns = cells.copied_names().map(str::to_owned).collect();
            }
        }
        self.methods = methods.iter().map(|(method, _)| method.clone()).collect();
        methods
    }
}
