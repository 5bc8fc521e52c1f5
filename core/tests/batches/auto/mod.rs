//! Automatic concurrency.

mod pace;
mod policies;
mod servers;
