//! Device names, such as `/job:worker/replica:0/task:1/device:CPU:0`.

use allcall_batch::Status;

/// One CPU device of a [`GraphManager`](super::GraphManager).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The full name.
    pub name: String,
    /// A random number that changes when the process restarts, so that other tasks can detect the restart.
    pub incarnation: u64,
}

/// A device name, in which any part may be left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceName<'a> {
    /// The job, such as `worker`.
    pub job: Option<&'a str>,
    /// The replica, which is nearly always 0.
    pub replica: Option<u32>,
    /// The task's number in its job.
    pub task: Option<u32>,
    /// The kind of device, such as `CPU`.
    pub kind: Option<&'a str>,
    /// The device's number among those of its kind.
    pub index: Option<u32>,
}

impl<'a> DeviceName<'a> {
    /// Reads a full or partial name, also in the old form `/cpu:0`.
    pub fn parse(text: &'a str) -> Result<Self, Status> {
        let mut name = Self::default();
        let mut parts = text.split('/').filter(|part| !part.is_empty());
        parts.try_for_each(|part| name.read(part)).map(|()| name).ok_or_else(|| {
            Status::invalid_argument(format!("`{text}` is not a device; write it as /job:NAME/task:0/device:CPU:0"))
        })
    }

    /// Whether no part is left open.
    pub fn is_full(&self) -> bool {
        self.job.and(self.replica).and(self.task).and(self.kind).and(self.index).is_some()
    }

    fn read(&mut self, part: &'a str) -> Option<()> {
        let number = |text: &str| if text == "*" { Some(None) } else { text.parse().ok().map(Some) };
        let word = |text: &'a str| (!text.is_empty()).then_some((text != "*").then_some(text));
        match part.split_once(':')? {
            ("job", job) => self.job = word(job)?,
            ("replica", replica) => self.replica = number(replica)?,
            ("task", task) => self.task = number(task)?,
            ("device", device) => {
                let (kind, index) = device.split_once(':').unwrap_or((device, "*"));
                (self.kind, self.index) = (word(kind)?, number(index)?);
            }
            (kind @ ("cpu" | "CPU" | "gpu" | "GPU"), index) => (self.kind, self.index) = (Some(kind), number(index)?),
            _ => return None,
        }
        Some(())
    }
}

/// The devices of one task.
#[derive(Debug)]
pub(super) struct Devices {
    job: String,
    task: u32,
    pub(super) all: Vec<Device>,
}

impl Devices {
    pub(super) fn new(job: &str, task: u32, count: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        // To TensorFlow, 0 means that the incarnation is unknown.
        let device = |index| Device {
            name: format!("/job:{job}/replica:0/task:{task}/device:CPU:{index}"),
            incarnation: random.u64(1..),
        };
        Self { job: job.to_owned(), task, all: (0..count).map(device).collect() }
    }

    /// Whether `name` could be on this task.
    pub(super) fn is_local(&self, name: &DeviceName<'_>) -> bool {
        name.job.is_none_or(|job| job == self.job)
            && name.replica.is_none_or(|replica| replica == 0)
            && name.task.is_none_or(|task| task == self.task)
    }

    /// The index of the first device that matches a node's `device`, which may be a partial name.
    pub(super) fn place(&self, request: &str) -> Result<usize, Status> {
        let name = DeviceName::parse(request)?;
        let index = name.index.unwrap_or(0) as usize;
        let is_cpu = name.kind.is_none_or(|kind| kind.eq_ignore_ascii_case("cpu"));
        if self.is_local(&name) && is_cpu && index < self.all.len() {
            return Ok(index);
        }
        let known = match self.all.len() {
            1 => format!("the only device is {}", self.all[0].name),
            count => format!("the devices are {} to CPU:{}", self.all[0].name, count - 1),
        };
        Err(Status::invalid_argument(format!("there is no device {request}; {known}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_names_pick_the_first_device_that_fits() {
        let devices = Devices::new("w", 3, 2, 0);
        for (request, index) in [("", 0), ("/cpu:1", 1), ("CPU:1", 1), ("/job:w/device:CPU:*", 0), ("/task:3/", 0)] {
            assert_eq!(devices.place(request), Ok(index), "{request}");
        }
        for request in ["/cpu:2", "/gpu:0", "/job:x", "/task:0", "/replica:1", "cpu", "/job:", "/device:CPU:x"] {
            assert!(devices.place(request).unwrap_err().message().contains(request), "{request}");
        }
    }
}
