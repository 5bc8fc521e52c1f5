//! `graph-steps FILE STEPS`: runs a graph that adds `a` and `b` into `c`, and prints the microseconds for one step.

use allcall::graph::{GraphManager, GraphOptions, Run};
use allcall::{Client, tensor::Tensor};
use std::{error::Error, hint::black_box, time::Instant};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, steps] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: graph-steps FILE STEPS".into());
    };
    let (graphs, steps) = (GraphManager::new(&Client::new(), GraphOptions::new()), steps.parse::<u32>()?);
    let session = graphs.session(graphs.decode(std::fs::read(file)?.into())?)?;
    // As on TensorFlow's side, each step makes tensors of its feeds.
    let step = || session.run(Run::new().feed("a", vec![1.0_f32, 2.0]).feed("b", vec![3.0_f32, 4.0]).fetch("c"));
    let first = step().await?.outputs.iter().map(Tensor::to_json).collect::<String>();

    let began = Instant::now();
    for _ in 0..steps {
        black_box(step().await?);
    }
    println!(r#"{{"micros": {}, "c": {first}}}"#, began.elapsed().as_secs_f64() * 1e6 / f64::from(steps));
    Ok(())
}
