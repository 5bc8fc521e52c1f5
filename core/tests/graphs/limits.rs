//! Large graphs, and the limits that stop larger ones.

use crate::control_flow::{RECURSION, ZERO_AND_N, counting_loop};
use crate::*;
use allcall_core::Cancel;
use allcall_core::graph::{Registration, Step, proto::attr_value::Value};
use futures_util::future::join;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const FULL: Code = Code::ResourceExhausted;

#[test]
fn a_chain_of_100_000_nodes_needs_no_stack() {
    let mut chain = graph("n0 Placeholder dtype=int32\none Const 1\nn Add n one int32");
    let link = chain.node.pop().unwrap();
    // Backwards, and on two devices, so that neither the order nor the partitioning is spared.
    for position in (1..=100_000).rev() {
        let mut node = link.clone();
        (node.name, node.input[0]) = (format!("n{position}"), format!("n{}", position - 1));
        node.device = format!("/cpu:{}", position / 100 % 2);
        chain.node.push(node);
    }
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let ran = sim.run(graphs.session(chain).unwrap().run(Run::new().feed("n0", 5).fetch("n100000")));
    assert_eq!(ran.unwrap().outputs, [100_005.into()]);
}

#[test]
fn calls_nest_to_their_limit_with_no_stack() {
    let sum_to = |n: i32, options| run_with(options, RECURSION, Run::new().feed("n", n).fetch("total"));
    assert_eq!(sum_to(10_000, GraphOptions::new().max_call_depth(20_002)), Ok(vec![50_005_000.into()]));
    assert_fails(sum_to(-1, GraphOptions::new()), FULL, "limit of 1000 deep");
}

fn endless_loops() -> [String; 2] {
    let functional = "\nl While n T=[int32] cond=same body=same\nfn same x:int32 -> y:int32=x";
    [counting_loop("l", "zero", "n", 10, "l_step Const 0 ^l_i"), functional.to_owned()]
        .map(|nodes| ZERO_AND_N.to_owned() + &nodes)
}

#[test]
fn a_runaway_loop_is_stopped() {
    for text in endless_loops() {
        let result = run_with(GraphOptions::new().max_iterations(500), &text, Run::new().feed("n", 1).fetch("l"));
        assert_fails(result, FULL, "limit of 500 loop iterations");
    }
}

#[test]
fn a_busy_step_lets_its_host_run_and_can_be_cancelled() {
    for text in endless_loops() {
        let ((sim, graphs), cancel) = (world(GraphOptions::new()), Cancel::new());
        let session = graphs.session(graph(&text)).unwrap();
        let step = session.run(Run::new().feed("n", 1).fetch("l").cancel(cancel.clone()));
        assert_fails(sim.run(join(step, async { cancel.cancel() })).0, Code::Cancelled, "cancelled");
    }
}

#[test]
fn graphs_tensors_and_steps_are_bounded() {
    assert_fails(run_with(GraphOptions::new().max_nodes(2), ADD, Run::new()), FULL, "limit of 2 nodes");
    let wide = "x Const 1\nmany _SwitchN x x int32 num_outs=60000";
    assert_fails(run_with(GraphOptions::new().max_nodes(100), wide, Run::new()), FULL, "400 inputs and outputs");

    let fills: String = (0..8).map(|n| format!("\nfill{n} Fill size one int32")).collect();
    let text = format!(
        "size Const [25000]\none Const 1{fills}\nall AddN fill0 fill1 fill2 fill3 fill4 fill5 fill6 fill7 int32 N=8"
    );
    let all = |options| run_with(options, &text, Run::new().target("all"));
    assert_fails(all(GraphOptions::new().max_tensor_bytes(99_999)), FULL, "99999 bytes per tensor");
    assert_fails(all(GraphOptions::new().max_step_bytes(750_000)), FULL, "limit of 750000 bytes");
    assert_eq!(all(GraphOptions::new().max_tensor_bytes(100_000).max_step_bytes(850_000)), Ok(vec![]));
}

#[test]
fn a_steps_outputs_and_the_requests_of_its_waiting_calls_count_against_it() {
    let fills: String = (0..4).map(|n| format!("\nfill{n} Fill size one int32")).collect();
    let fetch = |bytes| {
        let run = (0..4).fold(Run::new(), |run, n| run.fetch(format!("fill{n}")));
        run_with(GraphOptions::new().max_step_bytes(bytes), &format!("size Const [25000]\none Const 1{fills}"), run)
    };
    assert_eq!(fetch(450_000).unwrap().len(), 4);
    assert_fails(fetch(350_000), FULL, "limit of 350000 bytes");

    // The calls fail, so there are no replies to count.
    let call = |n| format!("\nlong{n} Add text text string\ncall{n} TryRpc to method long{n} protocol='grpc'");
    let text = format!("{CALL}\ntext Placeholder dtype=string{}", String::from_iter((0..4).map(call)));
    let send = |bytes| {
        let run = Run::new().feed("to", "down").feed("text", &*"x".repeat(50_000));
        run_with(
            GraphOptions::new().max_step_bytes(bytes),
            &text,
            (0..4).fold(run, |run, n| run.target(format!("call{n}"))),
        )
    };
    assert_eq!(send(450_000), Ok(vec![]));
    assert_fails(send(350_000), FULL, "limit of 350000 bytes");
}

#[test]
fn running_steps_are_bounded_together() {
    let (sim, graphs) = world(GraphOptions::new().max_running_bytes(150_000));
    let text = format!("{CALL}\nsize Const [25000]\none Const 1\nfill Fill size one int32\nn Size fill ^reply int32");
    let session = graphs.session(graph(&text)).unwrap();
    let step = || session.run(Run::new().feed("to", "slow").fetch("n"));
    let (first, second) = sim.run(join(step(), step()));
    assert_eq!(first.unwrap().outputs, [25_000.into()]);
    assert_fails(second, FULL, "running steps and their replies");
    assert!(sim.run(step()).is_ok());
}

#[test]
fn a_few_bytes_that_stand_for_much_memory_are_refused_before_decoding() {
    let nest = |fields: &[u32], body: Vec<u8>| {
        fields.iter().rev().fold(body, |inner, &field| {
            let mut outer = Vec::new();
            prost::encoding::bytes::encode(field, &inner, &mut outer);
            outer
        })
    };
    let (_, graphs) = world(GraphOptions::new().max_nodes(1000).max_held_bytes(2_000_000));
    let decode = |path, item, count| graphs.decode(nest(path, nest(&[item], Vec::new()).repeat(count)).into());
    assert_eq!(decode(&[], 1, 1000).unwrap().node.len(), 1000);
    assert_fails(decode(&[], 1, 1001), FULL, "limit of 1000 nodes");
    // A function's nodes, a node's inputs, and an attribute's tensors.
    for (path, item) in [(&[2, 1][..], 3), (&[1], 3), (&[1, 5, 2, 1], 8)] {
        assert!(decode(path, item, 100).is_ok());
        assert_fails(decode(path, item, 50_000), FULL, "2000000 bytes in memory");
    }
    // Packed integers of a tensor and of a list, which take eight times their size.
    for path in [[1, 5, 2, 8, 10], [1, 5, 2, 1, 3]] {
        assert!(graphs.decode(nest(&path, vec![0; 240_000]).into()).is_ok());
        assert_fails(graphs.decode(nest(&path, vec![0; 260_000]).into()), FULL, "2000000 bytes in memory");
    }
    assert_fails(allcall_core::graph::read(&[10, 0].repeat(400_001)), FULL, "limit of 400000 nodes");
}

#[test]
fn constants_are_counted_before_any_is_made() {
    let mut constants = graph(&(0..9).map(|n| format!("c{n} Const [1]\n")).collect::<String>());
    for attr in constants.node.iter_mut().flat_map(|node| node.attr.values_mut()) {
        if let Some(Value::Tensor(tensor)) = &mut attr.value {
            tensor.tensor_content.clear();
            tensor.tensor_shape.as_mut().unwrap().dim[0].size = 1000;
        }
    }
    assert_fails(world(GraphOptions::new().max_held_bytes(30_000)).1.session(constants), FULL, "36000 more");
}

#[test]
fn what_is_held_between_steps_is_bounded() {
    let (sim, graphs) = world(GraphOptions::new().max_graphs(1).max_steps(2).max_held_bytes(50_000));
    let register = || graphs.register("s", graph(ADD), Registration::new().fetch("c"));
    let handle = register().unwrap();
    assert_fails(register(), FULL, "limit of 1 registered graphs");
    assert_fails(graphs.send_inputs(1, [("a", vec![0; 20_000].into())]), FULL, "limit of 50000");

    // A step that only remembers that it ran makes way; one with an output to collect does not.
    let step = |id| Step::new(id).input("a", 1).input("b", 2);
    (0..10).for_each(|id| drop(sim.run(graphs.execute(&handle, step(id).output("c"))).unwrap()));
    (10..12).for_each(|id| drop(sim.run(graphs.execute(&handle, step(id))).unwrap()));
    assert_fails(sim.run(graphs.execute(&handle, step(12))), FULL, "limit of 2 steps");
}

#[test]
fn only_an_op_with_large_inputs_is_run_through_the_host() {
    let refusing = || GraphOptions::new().around_long_ops(|_| {});
    let add = |options, length| {
        run_with(options, ADD, Run::new().feed("a", vec![1; length]).feed("b", vec![2; length]).fetch("c"))
    };
    assert_eq!(add(refusing(), 1000), Ok(vec![vec![3; 1000].into()]));
    assert_fails(add(refusing(), 40_000), Code::Internal, "around_long_ops");
    assert_eq!(add(GraphOptions::new(), 40_000), Ok(vec![vec![3; 40_000].into()]));
}
