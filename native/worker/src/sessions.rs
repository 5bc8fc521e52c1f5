//! The sessions that masters have opened.

use allcall_core::graph::Variables;
use allcall_core::graph::proto::CreateWorkerSessionRequest;
use allcall_core::{Code, Status};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The session of a request that did not create one.
pub(super) const SHARED: &str = "";

/// Most bytes in a session's handle or a master's name.
const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Sessions {
    open: HashMap<String, OpenSession>,
    limit: usize,
    /// The variables of all sessions that did not ask for their own.
    pub(super) shared_variables: Variables,
}

struct OpenSession {
    master: String,
    incarnation: i64,
    variables: Variables,
    last_used: Instant,
    /// Counts the running steps, each of which holds a clone.
    steps: Arc<()>,
}

impl Sessions {
    pub(super) fn new(limit: usize) -> Self {
        Self { open: HashMap::new(), limit, shared_variables: Variables::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    /// Closes the sessions that the request's master had before it restarted, and returns their handles.
    pub(super) fn close_from_before_restart(&mut self, request: &CreateWorkerSessionRequest) -> Vec<String> {
        let master = &request.master_task;
        self.close_where(|session| {
            !master.is_empty() && session.master == *master && session.incarnation != request.master_incarnation
        })
    }

    pub(super) fn create(&mut self, request: CreateWorkerSessionRequest) -> Result<(), Status> {
        let CreateWorkerSessionRequest { session_handle, isolate_session_state, master_task, master_incarnation } =
            request;
        if session_handle == SHARED || session_handle.len().max(master_task.len()) > MAX_NAME_BYTES {
            return Err(Status::invalid_argument(format!("a session's handle must have 1 to {MAX_NAME_BYTES} bytes")));
        }
        if self.open.len() >= self.limit && !self.open.contains_key(&session_handle) {
            return Err(Status::new(
                Code::ResourceExhausted,
                format!("the limit of {} sessions is reached", self.limit),
            ));
        }
        let variables = if isolate_session_state { Variables::new() } else { self.shared_variables.clone() };
        let session = OpenSession {
            master: master_task,
            incarnation: master_incarnation,
            variables,
            last_used: Instant::now(),
            steps: Arc::default(),
        };
        self.open.entry(session_handle).or_insert(session);
        Ok(())
    }

    /// Closes a session, and returns whether it was open.
    pub(super) fn close(&mut self, handle: &str) -> bool {
        self.open.remove(handle).is_some()
    }

    /// Notes that a session is in use, and gives its variables.
    pub(super) fn touch(&mut self, handle: &str) -> Result<Variables, Status> {
        if handle == SHARED {
            return Ok(self.shared_variables.clone());
        }
        let session = self.open.get_mut(handle).ok_or_else(|| {
            let message =
                format!("Session handle is not found: {handle}. It was closed or expired, or this worker restarted.");
            Status::new(Code::Aborted, message)
        })?;
        session.last_used = Instant::now();
        Ok(session.variables.clone())
    }

    /// Keeps a session from expiring for as long as the result is held.
    pub(super) fn keep(&self, handle: &str) -> Option<Arc<()>> {
        self.open.get(handle).map(|session| session.steps.clone())
    }

    /// Closes the sessions that have been idle for too long, and returns their handles.
    pub(super) fn expire(&mut self, idle: Duration) -> Vec<String> {
        for session in self.open.values_mut().filter(|session| Arc::strong_count(&session.steps) > 1) {
            session.last_used = Instant::now();
        }
        self.close_where(|session| Arc::strong_count(&session.steps) == 1 && session.last_used.elapsed() >= idle)
    }

    fn close_where(&mut self, unwanted: impl Fn(&OpenSession) -> bool) -> Vec<String> {
        self.open.extract_if(|_, session| unwanted(session)).map(|(handle, _)| handle).collect()
    }
}
