//! A caller's value that travels with a call or a reply.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// A value of any type, and the memory that it counts for in the batch's byte budget.
pub(crate) struct Attached {
    /// The engine never changes the value, so a panic cannot leave it half changed.
    value: AssertUnwindSafe<Arc<dyn Any + Send + Sync>>,
    size: usize,
}

impl Attached {
    /// `heap_size` is the memory that the value points to. It is capped, so that sums of sizes cannot overflow.
    pub(crate) fn new<T: Any + Send + Sync>(value: T, heap_size: usize) -> Self {
        let size = size_of::<T>().saturating_add(heap_size).min(u32::MAX as usize >> 2);
        Self { value: AssertUnwindSafe(Arc::new(value)), size }
    }

    pub(crate) fn get<T: Any>(attached: &Option<Self>) -> Option<&T> {
        attached.as_ref()?.value.0.downcast_ref()
    }

    pub(crate) fn size(attached: &Option<Self>) -> usize {
        attached.as_ref().map_or(0, |attached| attached.size)
    }
}

impl Clone for Attached {
    fn clone(&self) -> Self {
        Self { value: AssertUnwindSafe(self.value.0.clone()), size: self.size }
    }
}

impl fmt::Debug for Attached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} bytes)", self.size)
    }
}
