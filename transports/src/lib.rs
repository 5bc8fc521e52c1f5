//! The transports that carry allcall's calls.
