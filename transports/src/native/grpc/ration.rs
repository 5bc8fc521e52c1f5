//! How many bytes a connection hands to h2 in one turn.
//!
//! h2 makes over a kilobyte of maps and frames from each small reply. If it decodes hundreds before
//! any is used, they fall out of the processor's cache, and the allocator's too.

const LEAST_BYTES: usize = 1 << 10;
const MOST_BYTES: usize = 256 << 10;
/// The calls to end in a turn. With fewer, the turns themselves would cost more than they save.
const FEWEST_CALLS: u64 = 12;
const MOST_CALLS: u64 = 48;

pub(super) struct Ration {
    pub(super) bytes: usize,
    /// Whether the last turn used it up.
    pub(super) was_used_up: bool,
    ended: u64,
}

impl Ration {
    pub(super) fn new() -> Self {
        Self { bytes: MOST_BYTES, was_used_up: false, ended: 0 }
    }

    /// Follows the size of replies. Call it between turns, with the count of all streams that have ended.
    pub(super) fn adjust(&mut self, ended: u64) {
        let in_last_turn = ended - std::mem::replace(&mut self.ended, ended);
        if in_last_turn > MOST_CALLS {
            self.bytes = LEAST_BYTES.max(self.bytes / 2);
        } else if in_last_turn < FEWEST_CALLS && self.was_used_up {
            self.bytes = MOST_BYTES.min(self.bytes * 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_on_a_few_dozen_replies_whatever_came_before() {
        let (mut ration, mut ended) = (Ration::new(), 0);
        for (reply_size, settled) in [(60, 2 << 10), (1100, 16 << 10), (1 << 20, MOST_BYTES), (1, LEAST_BYTES)] {
            for _ in 0..10 {
                ended += (ration.bytes / reply_size) as u64;
                ration.was_used_up = true;
                ration.adjust(ended);
            }
            assert_eq!(ration.bytes, settled);
        }
    }
}
