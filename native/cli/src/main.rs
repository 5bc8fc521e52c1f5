//! The `allcall` command.

fn main() {}
