//! The one line of JSON that `allcall graph run` prints: its status and its outputs.

use crate::{advice, terminal};
use allcall::rows::json;
use allcall::tensor::Tensor;
use allcall::{Code, Status};
use std::collections::HashSet;
use std::io::{self, Write};

/// For a flow, whose `outputs` are a JSON object.
pub(super) fn print_flow(outputs: Result<&str, &Status>) -> Result<(), Status> {
    print(outputs.err(), |out| out.write_all(outputs.unwrap_or("{}").as_bytes()))
}

/// For a graph, with a tensor for each of `fetches`. A tensor's JSON can be many times its size, so it is never held whole.
pub(super) fn print_graph(fetches: &[String], outputs: Result<&[Tensor], &Status>) -> Result<(), Status> {
    print(outputs.err(), |out| {
        out.write_all(b"{")?;
        let mut printed = HashSet::new();
        for (name, tensor) in fetches.iter().zip(outputs.unwrap_or_default()) {
            if printed.insert(name) {
                write!(out, "{}{}:", if printed.len() > 1 { "," } else { "" }, json::quoted(name))?;
                tensor.write_json(out)?;
            }
        }
        out.write_all(b"}")
    })
}

fn print(failure: Option<&Status>, write_outputs: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Status> {
    let code = failure.map_or(Code::Ok, Status::code);
    let message = json::quoted(&failure.map(advice::explained).unwrap_or_default());
    terminal::print_pieces(|out| {
        write!(out, r#"{{"code":{},"status":"{code}","message":{message},"outputs":"#, code as i32)?;
        write_outputs(out)?;
        out.write_all(b"}\n")
    })
}
