//! Each of the 15 methods, as it succeeds and as it fails.

use crate::{World, assert_fails, floats, world};
use allcall::tensor::{DataType, Tensor};
use allcall::xla::{ChannelType, Computation, Data, Execute, Literal, Server, Shape, Xla};
use allcall::{Client, Code};
use allcall_tests::servers::dead_address;
use std::time::Duration;

fn matrix() -> Literal {
    floats(&[2, 3], &[1., 2., 3., 4., 5., 6.])
}

fn f32_shape(dimensions: &[usize]) -> Shape {
    Shape::array(DataType::Float32, dimensions).unwrap()
}

async fn axpy_arguments(server: &Server, a: f32) -> Vec<Data> {
    let mut arguments = Vec::new();
    for literal in [floats(&[], &[a]), floats(&[4], &[1., 2., 3., 4.]), floats(&[4], &[10., 20., 30., 40.])] {
        arguments.push(server.transfer_to_server(&literal, None).await.unwrap());
    }
    arguments
}

/// A module with a program shape and nothing to run: `() -> f32[]`.
fn hollow() -> Computation {
    Computation::new(&b"\x22\x04\x12\x02\x10\x0b"[..]).unwrap()
}

async fn assert_released(world: &World, server: &Server) {
    server.settled().await;
    assert_eq!(world.handles().await, 0);
}

#[tokio::test]
async fn transfer_to_server_keeps_the_value_and_its_layout() {
    let world = world().await;
    let server = world.server();
    let columns = f32_shape(&[2, 3]).with_layout(&[0, 1]).unwrap();
    let data = server.transfer_to_server(&matrix(), Some(&columns)).await.unwrap();
    assert_eq!(world.handles().await, 1);
    assert_eq!(server.get_shape(&data).await.unwrap(), columns);
    assert_eq!(server.transfer_to_client(&data, Some(&f32_shape(&[2, 3]))).await.unwrap(), matrix());

    let too_many_dimensions = floats(&[1; 33], &[1.]);
    assert_fails(server.transfer_to_server(&too_many_dimensions, None).await, Code::InvalidArgument, "at most 32");
    drop(data);
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn transfer_to_client_reads_every_layout() {
    let world = world().await;
    let server = world.server();
    let cube = floats(&[2, 3, 4], &Vec::from_iter((0..24).map(|n| n as f32)));
    let data = server.transfer_to_server(&cube, None).await.unwrap();
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let layout = f32_shape(&[2, 3, 4]).with_layout(&order).unwrap();
        assert_eq!(server.transfer_to_client(&data, Some(&layout)).await.unwrap(), cube, "{layout:?}");
        let laid_out = server.transfer_to_server(&cube, Some(&layout)).await.unwrap();
        assert_eq!(server.transfer_to_client(&laid_out, Some(&f32_shape(&[2, 3, 4]))).await.unwrap(), cube);
    }
    let wrong = server.transfer_to_client(&data, Some(&f32_shape(&[24]))).await;
    assert_fails(wrong, Code::InvalidArgument, "f32[24] was asked for, but the value has the shape f32[2,3,4]");
    assert_fails(server.transfer_to_client(&server.adopt(0), None).await, Code::NotFound, "handle 0");
}

#[tokio::test]
async fn get_shape_describes_nested_tuples() {
    let world = world().await;
    let server = world.server();
    let tuple = Literal::Tuple(vec![matrix(), Literal::Tuple(vec![Tensor::scalar(true).into(), Literal::Token])]);
    let data = server.transfer_to_server(&tuple, None).await.unwrap();
    assert_eq!(server.get_shape(&data).await.unwrap().to_string(), "(f32[2,3], (pred[], token[]))");
    assert_fails(server.get_shape(&server.adopt(0)).await, Code::NotFound, "handle 0");
}

#[tokio::test]
async fn deconstruct_tuple_gives_elements_that_outlive_it() {
    let world = world().await;
    let server = world.server();
    let inner = Literal::Tuple(vec![floats(&[], &[7.])]);
    let tuple = server.transfer_to_server(&Literal::Tuple(vec![matrix(), inner.clone()]), None).await.unwrap();
    let elements = server.deconstruct_tuple(&tuple).await.unwrap();
    server.unregister(tuple).await.unwrap();
    assert_eq!(world.handles().await, 2);
    assert_eq!(server.transfer_to_client(&elements[0], None).await.unwrap(), matrix());
    assert_eq!(server.transfer_to_client(&elements[1], None).await.unwrap(), inner);

    assert_fails(server.deconstruct_tuple(&elements[0]).await, Code::InvalidArgument, "not a tuple");
    drop(elements);
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn unregister_releases_a_handle_once() {
    let world = world().await;
    let server = world.server();
    let id = server.transfer_to_server(&matrix(), None).await.unwrap().keep();
    server.settled().await;
    assert_eq!(world.handles().await, 1);
    server.unregister(server.adopt(id)).await.unwrap();
    assert_eq!(world.handles().await, 0);
    assert_fails(server.unregister(server.adopt(id)).await, Code::NotFound, &id.to_string());
}

#[tokio::test]
async fn execute_graph_runs_on_xla_and_reports_its_cache() {
    let world = world().await;
    let (server, axpy) = (world.server(), world.module("axpy"));
    let mut arguments = axpy_arguments(&server, 2.).await;
    arguments[2] = server.execute_graph(Execute::new(&axpy, &arguments)).await.unwrap().output;
    let again = server.execute_graph(Execute::new(&axpy, &arguments).seed(1)).await.unwrap();
    assert_eq!(server.transfer_to_client(&again.output, None).await.unwrap(), floats(&[4], &[14., 28., 42., 56.]));
    assert!(again.profile.compilation_cache_hit && again.profile.compute_time > Duration::ZERO, "{again:?}");

    let columns = Shape::array(DataType::Int32, &[2, 3]).unwrap().with_layout(&[0, 1]).unwrap();
    let laid_out =
        server.execute_graph(Execute::new(&world.module("constant"), []).output_layout(columns.clone())).await;
    assert_eq!(server.get_shape(&laid_out.unwrap().output).await.unwrap(), columns);
    drop((arguments, again));
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn execute_graph_leaves_a_donated_argument_as_it_was() {
    let world = world().await;
    let (server, increment) = (world.server(), world.module("increment_in_place"));
    let mut steps = vec![server.transfer_to_server(&floats(&[2, 2], &[0.; 4]), None).await.unwrap()];
    for _ in 0..3 {
        steps.push(server.execute_graph(Execute::new(&increment, steps.last())).await.unwrap().output);
    }
    for (count, data) in steps.iter().enumerate() {
        assert_eq!(server.transfer_to_client(data, None).await.unwrap(), floats(&[2, 2], &[count as f32; 4]));
    }
}

#[tokio::test]
async fn execute_graph_refuses_what_cannot_run() {
    let world = world().await;
    let (server, matmul) = (world.server(), world.module("matmul_tuple"));
    let known = server.transfer_to_server(&matrix(), None).await.unwrap();
    // Only the bridge knows the shape of an adopted handle.
    let unknown = server.adopt(server.transfer_to_server(&matrix(), None).await.unwrap().keep());
    for data in [&known, &unknown] {
        let both = "argument 1 has the shape f32[2,3], but the computation takes f32[3,2]";
        assert_fails(server.execute_graph(Execute::new(&matmul, [data, data])).await, Code::InvalidArgument, both);
    }
    let gone = server.execute_graph(Execute::new(&matmul, [&known, &server.adopt(0)])).await;
    assert_fails(gone, Code::NotFound, "handle 0");
    let huge = server.execute_graph(Execute::new(&world.module("huge"), [])).await;
    assert_fails(huge, Code::ResourceExhausted, "--max-memory");
    assert!(server.execute_graph(Execute::new(&hollow(), [])).await.unwrap_err().message().starts_with("XLA: "));
    drop((known, unknown));
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn execute_graph_parallel_gives_all_outputs_or_none() {
    let world = world().await;
    let (server, axpy) = (world.server(), world.module("axpy"));
    let devices = server.get_device_handles(2).await.unwrap();
    let mut executes = Vec::new();
    for (a, &device) in [1., -1.].into_iter().zip(&devices) {
        executes.push(Execute::new(&axpy, &axpy_arguments(&server.on(device), a).await).device(device));
    }
    let mut results = Vec::new();
    for execution in server.execute_graph_parallel(executes.clone()).await.unwrap() {
        results.push(server.transfer_to_client(&execution.output, None).await.unwrap());
    }
    assert_eq!(results, [floats(&[4], &[11., 22., 33., 44.]), floats(&[4], &[9., 18., 27., 36.])]);

    executes.push(Execute::new(&hollow(), []));
    assert!(server.execute_graph_parallel(executes).await.unwrap_err().message().starts_with("XLA: "));
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn wait_for_execution_knows_executions_and_nothing_else() {
    let world = world().await;
    let server = world.server();
    let arguments = axpy_arguments(&server, 2.).await;
    let first = server.execute_graph(Execute::new(&world.module("axpy"), &arguments)).await.unwrap();
    let waited = server.wait_for_execution(first.output.id()).await.unwrap();
    assert_eq!(waited.profile, first.profile);
    assert_eq!(server.transfer_to_client(&waited.output, None).await.unwrap(), floats(&[4], &[12., 24., 36., 48.]));

    assert_fails(server.wait_for_execution(arguments[0].id()).await, Code::NotFound, "no execution");
    drop((arguments, first, waited));
    assert_released(&world, &server).await;
}

#[tokio::test]
async fn infeed_and_outfeed_pass_through_a_running_program() {
    let world = world().await;
    let server = world.server();
    let server = server.on(server.get_device_handles(2).await.unwrap()[1]);
    let pair = f32_shape(&[2]);
    // A reader that gives up must not take the value with it.
    let impatient = server.with(|options| options.timeout(Duration::from_millis(300)));
    let feeding = async {
        world.bridge.until(|usage| usage.running == 1).await;
        assert_eq!(impatient.transfer_from_outfeed(&pair).await.unwrap_err().code(), Code::DeadlineExceeded);
        server.transfer_to_infeed(&floats(&[2], &[3., 4.]), None).await.unwrap();
        server.transfer_from_outfeed(&pair).await.unwrap()
    };
    let (execution, squares) =
        tokio::join!(server.execute_graph(Execute::new(&world.module("square_feed"), [])), feeding);
    assert_eq!(squares, floats(&[2], &[9., 16.]));
    assert_eq!(server.transfer_to_client(&execution.unwrap().output, None).await.unwrap(), floats(&[2], &[-3., -4.]));
}

#[tokio::test]
async fn feeds_refuse_wrong_replicas_and_shapes_and_go_on_working() {
    let world = world().await;
    let (server, values, pair) = (world.server(), floats(&[2], &[1., 2.]), f32_shape(&[2]));
    assert_fails(server.replica(1).transfer_to_infeed(&values, None).await, Code::InvalidArgument, "no replica 1");
    assert_fails(server.replica(1).transfer_from_outfeed(&pair).await, Code::InvalidArgument, "no replica 1");
    assert_fails(server.transfer_to_infeed(&Literal::Token, None).await, Code::InvalidArgument, "token");

    server.transfer_to_infeed(&values, None).await.unwrap();
    let reading = async {
        let wrong = server.transfer_from_outfeed(&f32_shape(&[3])).await;
        assert_fails(wrong, Code::InvalidArgument, "f32[3] was asked for, but the outfeed has the shape f32[2]");
        server.transfer_from_outfeed(&pair).await.unwrap()
    };
    let (execution, squares) =
        tokio::join!(server.execute_graph(Execute::new(&world.module("square_feed"), [])), reading);
    assert_eq!((execution.is_ok(), squares), (true, floats(&[2], &[1., 4.])));
}

#[tokio::test]
async fn reset_device_voids_the_handles_of_that_device() {
    let world = world().await;
    let server = world.server();
    let second = server.on(server.get_device_handles(2).await.unwrap()[1]);
    let stays = server.transfer_to_server(&matrix(), None).await.unwrap();
    let goes = second.transfer_to_server(&matrix(), None).await.unwrap();
    second.reset_device().await.unwrap();
    assert_fails(server.get_shape(&goes).await, Code::NotFound, "no value");
    assert_eq!(server.get_shape(&stays).await.unwrap(), f32_shape(&[2, 3]));
}

#[tokio::test]
async fn get_device_handles_gives_no_more_than_there_are() {
    let world = world().await;
    let server = world.server();
    let devices = server.get_device_handles(2).await.unwrap();
    assert_eq!(Vec::from_iter(devices.iter().map(|device| device.id())), [0, 1]);
    assert_fails(server.get_device_handles(3).await, Code::ResourceExhausted, "the bridge has 2");
    assert_fails(server.get_device_handles(0).await, Code::InvalidArgument, "at least 1");
}

#[tokio::test]
async fn create_channel_handle_never_repeats() {
    let world = world().await;
    let server = world.server();
    let first = server.create_channel_handle(ChannelType::DeviceToDevice).await.unwrap();
    assert!(0 < first && first < server.create_channel_handle(ChannelType::HostToDevice).await.unwrap());
}

#[tokio::test]
async fn get_computation_graph_stats_counts_as_xla_does() {
    let world = world().await;
    let server = world.server();
    for (name, counts) in [("axpy", (8., 0.)), ("matmul_tuple", (33., 6.))] {
        let stats = server.get_computation_graph_stats(&world.module(name)).await.unwrap();
        assert_eq!((stats.flop_count, stats.transcendental_count), counts);
    }
    assert!(server.get_computation_graph_stats(&hollow()).await.unwrap_err().message().starts_with("XLA: "));
}

#[tokio::test]
async fn compute_constant_graph_needs_no_parameters_and_no_handles() {
    let world = world().await;
    let (server, constant) = (world.server(), world.module("constant"));
    for layout in [None, Some(&[0, 1][..])] {
        let value = server.compute_constant_graph(&constant, layout).await.unwrap();
        assert_eq!(value, Tensor::new(&[2, 3], vec![1, 2, 3, 4, 5, 6]).unwrap().into());
    }
    assert_eq!(world.handles().await, 0);
    assert_fails(server.compute_constant_graph(&constant, Some(&[0, 0])).await, Code::InvalidArgument, "layout [0, 0]");
    let with_parameters = server.compute_constant_graph(&world.module("axpy"), None).await;
    assert_fails(with_parameters, Code::InvalidArgument, "the computation has 3");
}

#[tokio::test]
async fn a_dead_server_is_unavailable() {
    let server = Xla::new(&Client::new()).server(dead_address());
    assert_eq!(server.reset_device().await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(server.create_channel_handle(ChannelType::DeviceToHost).await.unwrap_err().code(), Code::Unavailable);
}
