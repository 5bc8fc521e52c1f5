//! What only the console needs. Its other side is `../console/src/engine`.

mod relay;
