//! The jobs and tasks of a cluster, and which of them this worker is.

use allcall_core::{Address, Status};
use serde_json::Value;
use std::collections::BTreeMap;

/// The address of every task in a cluster, and which task this is.
///
/// ```
/// use allcall::worker::Cluster;
///
/// let from_json = Cluster::from_tf_config(
///     r#"{"cluster": {"chief": ["127.0.0.1:2222"], "allcall": ["127.0.0.1:2223"]},
///         "task": {"type": "allcall", "index": 0}}"#,
/// )?;
/// let by_hand = Cluster::new("allcall", 0)
///     .with_task("chief", 0, "127.0.0.1:2222".parse()?)
///     .with_task("allcall", 0, "127.0.0.1:2223".parse()?);
/// assert_eq!(from_json, by_hand);
/// # Ok::<(), allcall::Status>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub(super) job: String,
    pub(super) task: u32,
    jobs: BTreeMap<String, BTreeMap<u32, Address>>,
}

impl Default for Cluster {
    /// No addresses yet, and this worker is task 0 of the job `allcall`.
    fn default() -> Self {
        Self::new("allcall", 0)
    }
}

impl Cluster {
    /// A cluster with no addresses yet, in which this worker is `task` of `job`.
    pub fn new(job: impl Into<String>, task: u32) -> Self {
        Self { job: job.into(), task, jobs: BTreeMap::new() }
    }

    /// Reads the JSON of TensorFlow's `TF_CONFIG` variable. A job is a list of addresses, or a map from task to address.
    ///
    /// As in TensorFlow, every part may be absent, and then has its value from [`default`](Self::default).
    pub fn from_tf_config(json: &str) -> Result<Self, Status> {
        let invalid = |cause: String| Status::invalid_argument(format!("TF_CONFIG is not valid: {cause}"));
        let config: Value = serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?;
        let number =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned).parse::<u32>().ok();
        let task = match &config["task"]["index"] {
            Value::Null => 0,
            index => number(index).ok_or_else(|| invalid(format!("the task's index is {index}, not a number")))?,
        };
        let mut cluster = Self::default().with_own_task(task);
        match &config["task"]["type"] {
            Value::Null => {}
            Value::String(job) => cluster.job.clone_from(job),
            job => return Err(invalid(format!("the task's type is {job}, not the name of a job"))),
        }
        let is_object = |part: &Value| part.is_object() || part.is_null();
        if ![&config, &config["cluster"], &config["task"]].into_iter().all(is_object) {
            return Err(invalid("it must be an object, and so must its \"cluster\" and \"task\"".into()));
        }
        for (job, tasks) in config["cluster"].as_object().into_iter().flatten() {
            let tasks: Option<Vec<(u32, &str)>> = match tasks {
                Value::Array(list) => (0..).zip(list).map(|(task, address)| Some((task, address.as_str()?))).collect(),
                Value::Object(map) => {
                    map.iter().map(|(task, address)| task.parse().ok().zip(address.as_str())).collect()
                }
                _ => None,
            };
            for (task, address) in tasks.ok_or_else(|| invalid(format!("job `{job}` is not a list of addresses")))? {
                cluster = cluster.with_task(
                    job,
                    task,
                    address.parse().map_err(|status: Status| invalid(status.message().into()))?,
                );
            }
        }
        Ok(cluster)
    }

    /// Adds a task, or replaces its address.
    #[must_use]
    pub fn with_task(mut self, job: &str, task: u32, address: Address) -> Self {
        self.jobs.entry(job.to_owned()).or_default().insert(task, address.plaintext_by_default());
        self
    }

    /// The same cluster, in which this worker belongs to `job`.
    #[must_use]
    pub fn with_own_job(self, job: impl Into<String>) -> Self {
        Self { job: job.into(), ..self }
    }

    /// The same cluster, in which this worker is `task` of its job.
    #[must_use]
    pub fn with_own_task(self, task: u32) -> Self {
        Self { task, ..self }
    }

    /// This task's address in the cluster.
    pub(super) fn own_address(&self) -> Result<&Address, Status> {
        self.address(&self.job, self.task)
    }

    pub(super) fn address(&self, job: &str, task: u32) -> Result<&Address, Status> {
        self.jobs.get(job).and_then(|tasks| tasks.get(&task)).ok_or_else(|| {
            let known: Vec<_> = self.jobs.iter().map(|(job, tasks)| format!("{} of `{job}`", tasks.len())).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Status::invalid_argument(format!(
                "this worker's cluster has no task {task} of job `{job}`; its tasks: {known}"
            ))
        })
    }

    /// Refuses a job's name that could not stand in a device's name.
    pub(super) fn check(&self) -> Result<(), Status> {
        let mut letters = self.job.bytes();
        if letters.next().is_some_and(|first| first.is_ascii_alphabetic())
            && letters.all(|letter| letter.is_ascii_alphanumeric() || letter == b'_')
        {
            return Ok(());
        }
        Err(Status::invalid_argument(match self.job.as_str() {
            "" => "the worker's job is not named".to_owned(),
            job => format!("`{job}` cannot name a job; use a letter, then letters, digits and `_`"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_jobs_and_quoted_indices_are_read() {
        let json = r#"{"cluster": {"w": {"7": "h:1"}}, "task": {"type": "w", "index": "7"}, "environment": "cloud"}"#;
        assert_eq!(Cluster::from_tf_config(json).unwrap().own_address().unwrap().as_str(), "h:1");
    }

    #[test]
    fn absent_parts_have_defaults() {
        assert_eq!(Cluster::from_tf_config("{}").unwrap(), Cluster::new("allcall", 0));
        assert_eq!(Cluster::from_tf_config(r#"{"task": {"type": "w"}}"#).unwrap(), Cluster::new("w", 0));
    }

    #[test]
    fn a_faulty_config_names_its_fault() {
        for (json, cause) in [
            ("{'cluster': 1}", "key must be a string"),
            ("[]", "must be an object"),
            (r#"{"cluster": ["h:1"]}"#, "must be an object"),
            (r#"{"task": {"type": 1}}"#, "type is 1"),
            (r#"{"cluster": {"w": "h:1"}}"#, "job `w`"),
            (r#"{"cluster": {"w": ["h:x"]}}"#, "`h:x`"),
            (r#"{"cluster": {}, "task": {"index": -1}}"#, "index is -1"),
        ] {
            assert!(Cluster::from_tf_config(json).unwrap_err().message().contains(cause), "{json}");
        }
    }
}
