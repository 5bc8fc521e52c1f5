//! The WebAssembly binding behind the npm package.
