//! Bounds on the work, the stack and the values of one run.
//!
//! jaq calls a value's operations with no context, so the budget belongs to the thread. Some of those operations
//! cannot fail. They give an empty value once a limit is passed, and the run then fails as a whole.

use std::cell::Cell;
use std::fmt;

/// The most arrays and objects inside one another.
pub(crate) const DEEPEST: usize = 256;
/// Making this many bytes of a string counts as one step.
pub(crate) const BYTES_PER_STEP: usize = 32;
/// Half of what a thread has by default, and a quarter of what WebAssembly has.
const MOST_STACK: usize = if cfg!(target_family = "wasm") { 256 << 10 } else { 1 << 20 };

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) steps: usize,
    /// The largest value, as `Val::size` counts.
    pub(crate) size: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Steps(usize),
    Stack,
    Size(usize),
    Depth,
}

struct Meter {
    budget: Cell<Budget>,
    steps: Cell<usize>,
    stack_start: Cell<usize>,
    passed: Cell<Option<Limit>>,
}

thread_local! {
    static METER: Meter = const {
        Meter {
            budget: Cell::new(Budget { steps: 0, size: 0 }),
            steps: Cell::new(0),
            stack_start: Cell::new(0),
            passed: Cell::new(None),
        }
    };
}

impl Budget {
    pub(crate) const TRIAL: Self = Self { steps: 20_000, size: 1 << 20 };

    pub(crate) fn for_input(size: usize) -> Self {
        Self {
            steps: size.saturating_mul(16).saturating_add(5_000_000),
            size: size.saturating_mul(16).saturating_add(64 << 20),
        }
    }

    /// Does `work` within this budget, and tells which limit it passed, if any.
    pub(crate) fn run<T>(self, work: impl FnOnce() -> T) -> (T, Option<Limit>) {
        METER.with(|meter| {
            meter.budget.set(self);
            meter.steps.set(0);
            meter.stack_start.set(stack_position());
            meter.passed.set(None);
            (work(), meter.passed.get())
        })
    }
}

/// Counts `steps`, and tells whether the run may go on.
pub(crate) fn spend(steps: usize) -> Result<(), Limit> {
    METER.with(|meter| {
        meter.steps.set(meter.steps.get().saturating_add(steps));
        let most = meter.budget.get().steps;
        if meter.steps.get() > most {
            return meter.pass(Limit::Steps(most));
        }
        if stack_position().abs_diff(meter.stack_start.get()) > MOST_STACK {
            return meter.pass(Limit::Stack);
        }
        meter.passed.get().map_or(Ok(()), Err)
    })
}

/// Tells whether the run may make a value of this size and depth.
pub(crate) fn allow(size: usize, depth: usize) -> Result<(), Limit> {
    METER.with(|meter| match meter.budget.get().size {
        most if size > most => meter.pass(Limit::Size(most)),
        _ if depth > DEEPEST => meter.pass(Limit::Depth),
        _ => Ok(()),
    })
}

impl Meter {
    #[cold]
    fn pass(&self, limit: Limit) -> Result<(), Limit> {
        let first = self.passed.get().unwrap_or(limit);
        self.passed.set(Some(first));
        Err(first)
    }
}

#[inline]
fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steps(most) => write!(f, "the expression takes more than {most} steps"),
            Self::Stack => write!(f, "the expression recurses too deeply"),
            Self::Size(most) => write!(f, "the expression makes a value of more than {} MiB", most >> 20),
            Self::Depth => write!(f, "the expression makes a value that is nested more than {DEEPEST} deep"),
        }
    }
}
