//! A waker for each of many numbered futures, so that the driver polls only those that have been woken.

use crate::platform::lock;
use futures_util::task::AtomicWaker;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

#[derive(Default)]
struct Woken {
    numbers: Mutex<Vec<usize>>,
    driver: AtomicWaker,
}

struct NumberedWaker {
    number: usize,
    is_listed: AtomicBool,
    woken: Arc<Woken>,
}

impl Wake for NumberedWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.is_listed.swap(true, Ordering::AcqRel) {
            return;
        }
        let mut numbers = lock(&self.woken.numbers);
        numbers.push(self.number);
        if numbers.len() == 1 {
            drop(numbers);
            self.woken.driver.wake();
        }
    }
}

/// Numbers and their wakers are reused. A wake that was meant for an earlier future only costs a poll.
#[derive(Default)]
pub(super) struct Wakers {
    all: Vec<(Arc<NumberedWaker>, Waker)>,
    woken: Arc<Woken>,
}

impl Wakers {
    pub(super) fn get(&mut self, number: usize) -> &Waker {
        while self.all.len() <= number {
            let (number, woken) = (self.all.len(), self.woken.clone());
            let state = Arc::new(NumberedWaker { number, is_listed: AtomicBool::new(false), woken });
            self.all.push((state.clone(), state.into()));
        }
        &self.all[number].1
    }

    /// Adds the woken numbers to `due`. Later wakes wake the driver.
    pub(super) fn take_woken(&mut self, driver: &Waker, due: &mut VecDeque<usize>) {
        self.woken.driver.register(driver);
        due.extend(lock(&self.woken.numbers).drain(..));
    }

    /// A number that was taken as woken is not listed again until this is called.
    pub(super) fn rearm(&self, number: usize) {
        self.all[number].0.is_listed.swap(false, Ordering::AcqRel);
    }
}
