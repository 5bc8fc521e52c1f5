//! The keys that name tensors in the rendezvous.

use crate::graph::DeviceName;
use allcall_batch::Status;
use std::{fmt, str::FromStr, sync::Arc};

/// TensorFlow's name for one tensor on one edge between devices:
/// `SENDER;INCARNATION;RECEIVER;NAME;FRAME:ITERATION`.
///
/// ```
/// use allcall_core::graph::RendezvousKey;
///
/// let cpu = "/job:a/replica:0/task:0/device:CPU:0";
/// let key: RendezvousKey = format!("{cpu};00000000000000ff;{cpu};edge_1_x;0:0").parse()?;
/// assert_eq!((key.incarnation, key.name.as_str()), (255, "edge_1_x"));
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RendezvousKey {
    /// The full name of the device that sends.
    pub sender: String,
    /// That device's incarnation.
    pub incarnation: u64,
    /// The full name of the device that receives.
    pub receiver: String,
    /// The edge's name.
    pub name: String,
    /// Which run of which loop the edge is in; 0 outside loops.
    pub frame: u64,
    /// The loop's iteration.
    pub iteration: u64,
}

impl RendezvousKey {
    pub(in crate::graph) fn slot(&self) -> SlotKey {
        // An edge from a device to itself is a feed or a fetch, which a client may also name by the tensor alone.
        let edge = match self.sender == self.receiver {
            true => SlotKey::named(&self.name).edge,
            false => format!("{};{};{}", self.sender, self.receiver, self.name).into(),
        };
        SlotKey { edge, frame: self.frame, iteration: self.iteration }
    }
}

impl FromStr for RendezvousKey {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let device = |name: &str| DeviceName::parse(name).is_ok_and(|name| name.is_full()).then(|| name.to_owned());
        let read = || {
            let mut parts = text.splitn(4, ';');
            let (sender, incarnation, receiver) = (parts.next()?, parts.next()?, parts.next()?);
            let (name, position) = parts.next()?.rsplit_once(';').filter(|(name, _)| !name.is_empty())?;
            let (frame, iteration) = position.split_once(':')?;
            Some(Self {
                sender: device(sender)?,
                incarnation: u64::from_str_radix(incarnation, 16).ok()?,
                receiver: device(receiver)?,
                name: name.to_owned(),
                frame: frame.parse().ok()?,
                iteration: iteration.parse().ok()?,
            })
        };
        read().ok_or_else(|| {
            Status::invalid_argument(format!(
                "Invalid rendezvous key: {text}; write it as SENDER;INCARNATION;RECEIVER;NAME;FRAME:ITERATION"
            ))
        })
    }
}

impl fmt::Display for RendezvousKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sender, incarnation, receiver, name, frame, iteration } = self;
        write!(f, "{sender};{incarnation:016x};{receiver};{name};{frame}:{iteration}")
    }
}

/// A key in canonical form: without the incarnation, and the same for `x`, `x:0` and the full key of a feed or fetch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::graph) struct SlotKey {
    pub(in crate::graph) edge: Arc<str>,
    pub(in crate::graph) frame: u64,
    pub(in crate::graph) iteration: u64,
}

impl SlotKey {
    pub(in crate::graph) fn named(name: &str) -> Self {
        Self { edge: name.strip_suffix(":0").unwrap_or(name).into(), frame: 0, iteration: 0 }
    }

    /// Reads a full key, or the name of an input or output.
    pub(in crate::graph) fn parse(text: &str) -> Result<Self, Status> {
        if text.contains(';') { Ok(text.parse::<RendezvousKey>()?.slot()) } else { Ok(Self::named(text)) }
    }
}

impl fmt::Display for SlotKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.edge.rsplit(';').next().unwrap_or_default())
    }
}

/// The number of one run of a loop, as TensorFlow's executor derives it, so that keys agree across tasks.
pub(in crate::graph) fn frame_id(parent: u64, parent_iteration: u64, name_hash: u64) -> u64 {
    let combine = |a: u64, b: u64| a ^ b.wrapping_add(0x9e37_79b9_7f4a_7800).wrapping_add(a << 10).wrapping_add(a >> 4);
    combine(parent, combine(parent_iteration, name_hash))
}

/// MurmurHash64A with TensorFlow's seed.
pub(in crate::graph) fn frame_name_hash(name: &[u8]) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |value: u64| value ^ (value >> 47);
    let mut hash = 0xDE_CAFC_AFFE ^ (name.len() as u64).wrapping_mul(FACTOR);
    for chunk in name.chunks(8) {
        let word = chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        hash ^= if chunk.len() == 8 { fold(word.wrapping_mul(FACTOR)).wrapping_mul(FACTOR) } else { word };
        hash = hash.wrapping_mul(FACTOR);
    }
    fold(fold(hash).wrapping_mul(FACTOR))
}
