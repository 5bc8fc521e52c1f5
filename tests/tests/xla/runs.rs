//! Whole runs: the numbers, and the handles that are left afterwards.

use crate::{World, assert_fails, floats, world};
use allcall::tensor::{DataType, Element, Limit, Tensor};
use allcall::xla::{self, Computation, Literal, Runs, Shape, Xla};
use allcall::{Cancel, Client, Code, Options, Status};
use allcall_tests::servers::dead_address;
use futures_util::StreamExt;
use serde_json::Value;
use std::time::Duration;

async fn run(world: &World, computation: &Computation, arguments: &[Literal]) -> Result<Literal, Status> {
    let outcomes = Xla::new(&world.client()).run(&world.bridge.address, computation, arguments).await?;
    assert_eq!(world.handles().await, 0);
    xla::result(&outcomes[0])
}

#[tokio::test]
async fn a_network_gives_the_numbers_of_jax() {
    let world = world().await;
    let network = world.module("network");
    let arguments = network.arguments_from_json(world.text("network.arguments.json"), Limit::default()).unwrap();
    let expected: Vec<Value> = serde_json::from_str(world.text("network.result.json")).unwrap();
    let expected =
        expected.iter().map(|json| Tensor::from_json(&json.to_string(), None, Limit::default()).unwrap().into());
    let expected = Literal::Tuple(expected.collect());
    assert_eq!(expected.shape().unwrap().to_string(), "(f32[5,3], s32[5])");

    let addresses = [&world.bridge.address, &dead_address(), &world.bridge.address];
    let outcomes = Xla::new(&world.client()).run(addresses, &network, &arguments).await.unwrap();
    assert_eq!([xla::result(&outcomes[0]).unwrap(), xla::result(&outcomes[2]).unwrap()], [expected.clone(), expected]);
    assert_eq!((outcomes[1].code(), outcomes[1].sent), (Code::Unavailable, false));
    assert_eq!(world.handles().await, 0);
}

#[tokio::test]
async fn the_recorded_modules_give_their_recorded_outputs() {
    let world = world().await;
    let literal = |entry: &Value| {
        let hex = entry["hex"].as_str().unwrap();
        let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        Literal::decode(Vec::from_iter(bytes)).unwrap()
    };
    for name in ["axpy", "matmul_tuple"] {
        let record: Value = serde_json::from_str(world.text(&format!("{name}.json"))).unwrap();
        let inputs = Vec::from_iter(record["inputs"].as_array().unwrap().iter().map(literal));
        assert_eq!(run(&world, &world.module(name), &inputs).await.unwrap(), literal(&record["output"]));
    }
}

#[tokio::test]
async fn linear_algebra_finds_lapack() {
    let world = world().await;
    let inverse = run(&world, &world.module("inverse"), &[floats(&[2, 2], &[2., 0., 0., 4.])]).await;
    assert_eq!(inverse.unwrap(), floats(&[2, 2], &[0.5, 0., 0., 0.25]));
}

#[tokio::test]
async fn callbacks_into_python_are_refused() {
    let world = world().await;
    for name in ["debug_print", "callback"] {
        let module = world.module(name);
        let matrix = |shape: &Shape| if shape.dtype().is_some() { floats(&[2, 2], &[0.; 4]) } else { Literal::Token };
        let arguments = Vec::from_iter(module.parameters().iter().map(matrix));
        assert_fails(run(&world, &module, &arguments).await, Code::Unimplemented, "calls back into Python");
    }
}

#[tokio::test]
async fn every_element_type_keeps_its_extremes() {
    fn pair<T: Element + Copy>([a, b, c]: [T; 3]) -> (Literal, Literal) {
        let tensor = |shape: &[usize], values: [T; 6]| Tensor::new(shape, values.to_vec()).unwrap().into();
        (tensor(&[2, 3], [a, b, c, c, a, a]), tensor(&[3, 2], [a, c, b, a, c, a]))
    }
    macro_rules! pairs {
        ($($number:ty),*) => { [pair([true, false, false]), $(pair([<$number>::MIN, <$number>::MAX, 1 as $number])),*] };
    }
    let world = world().await;
    let (arguments, transposed): (Vec<_>, Vec<_>) =
        pairs![i8, i16, i32, i64, u8, u16, u32, u64, f32, f64].into_iter().unzip();
    assert_eq!(run(&world, &world.module("transpose_all"), &arguments).await.unwrap(), Literal::Tuple(transposed));
}

#[tokio::test]
async fn nested_tuples_and_tokens_go_both_ways() {
    let world = world().await;
    let nested = world.module("nested");
    let arguments = nested.arguments_from_json("[[1.5, [[7, 8], true]], null]", Limit::default()).unwrap();
    let result = run(&world, &nested, &arguments).await.unwrap();
    let inner = Literal::Tuple(vec![Tensor::vector(vec![7, 8]).into(), Tensor::scalar(true).into()]);
    assert_eq!(result, Literal::Tuple(vec![inner, floats(&[], &[1.5]), Literal::Tuple(vec![]), Literal::Token]));
    assert_eq!(nested.result().elements().unwrap()[1].dtype(), Some(DataType::Float32));
}

#[tokio::test]
async fn a_run_that_fails_leaves_no_handles() {
    let world = world().await;
    let in_xla = run(&world, &world.module("unknown_call"), &[floats(&[2], &[1., 2.])]).await.unwrap_err();
    assert!(in_xla.message().contains("nowhere"), "{in_xla}");
    assert_fails(run(&world, &world.module("half"), &[]).await, Code::Unimplemented, "bf16[]");

    let tight = Xla::new(&world.client().with(|options| options.max_reply_size(8)));
    let outcomes = tight.run(&world.bridge.address, &world.module("constant"), &[]).await.unwrap();
    assert_eq!((outcomes[0].code(), world.handles().await), (Code::ResourceExhausted, 0));
}

/// Starts a run that stays inside XLA until [`unblock`].
fn blocked_run(world: &World, grace: Duration, options: impl FnOnce(Options) -> Options) -> Runs {
    let xla = Xla::new(&Client::new().with(|defaults| options(defaults.timeout(None)))).grace(grace);
    xla.scatter(&world.bridge.address, &world.module("add_infeed"), &[floats(&[2], &[1., 2.])]).unwrap()
}

async fn unblock(world: &World) {
    world.server().transfer_to_infeed(&floats(&[2], &[0., 0.]), None).await.unwrap();
    world.bridge.until(|usage| usage.running == 0).await;
}

#[tokio::test]
async fn a_cancelled_run_releases_an_output_that_comes_late() {
    let (world, cancel) = (world().await, Cancel::new());
    let mut runs = blocked_run(&world, Duration::from_secs(120), |options| options.cancel(cancel.clone()));
    let (outcome, ()) = tokio::join!(runs.next(), async {
        world.bridge.until(|usage| usage.running == 1).await;
        cancel.cancel();
    });
    assert_eq!((outcome.unwrap().code(), world.handles().await), (Code::Cancelled, 1));
    unblock(&world).await;
    assert!(runs.next().await.is_none());
    assert_eq!(world.handles().await, 0);
}

#[tokio::test]
async fn a_cancelled_run_that_outlasts_the_grace_period_leaves_no_handles() {
    let (world, cancel) = (world().await, Cancel::new());
    let runs = blocked_run(&world, Duration::from_millis(50), |options| options.cancel(cancel.clone()));
    let (outcomes, ()) = tokio::join!(runs.collect::<Vec<_>>(), async {
        world.bridge.until(|usage| usage.running == 1).await;
        cancel.cancel();
    });
    assert_eq!(outcomes[0].code(), Code::Cancelled);
    world.bridge.until(|usage| usage.handles == 0).await;
    unblock(&world).await;
    assert_eq!(world.handles().await, 0);
}

#[tokio::test]
async fn a_run_that_times_out_leaves_no_handles() {
    let world = world().await;
    let mut runs = blocked_run(&world, Duration::from_secs(120), |options| options.timeout(Duration::from_secs(3)));
    assert_eq!(runs.next().await.unwrap().code(), Code::DeadlineExceeded);
    assert_eq!(world.bridge.usage().await.running, 1);
    unblock(&world).await;
    assert!(runs.next().await.is_none());
    assert_eq!(world.handles().await, 0);
}

#[tokio::test]
async fn a_dropped_run_releases_in_the_background() {
    let world = world().await;
    let runs = blocked_run(&world, Duration::from_secs(120), |options| options);
    tokio::select! {
        outcomes = runs.collect::<Vec<_>>() => panic!("the run ended: {outcomes:?}"),
        () = world.bridge.until(|usage| usage.running == 1) => {}
    }
    unblock(&world).await;
    world.bridge.until(|usage| usage.handles == 0).await;
}
