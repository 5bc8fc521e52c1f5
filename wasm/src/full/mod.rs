//! What `allcall/full` adds.
