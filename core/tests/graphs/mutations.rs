//! Damaged graphs and keys are refused or run, and never panic or hang.

use crate::control_flow::RECURSION;
use crate::recorded::{CASES, PARTITIONS};
use crate::replay::{list, request};
use crate::*;
use allcall_core::graph::proto::{GraphDef, NodeDef, attr_value::Value};
use allcall_core::graph::{Registration, RendezvousKey, Step};
use fastrand::Rng;
use prost::Message;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const STEERING: [&str; 8] =
    ["Enter", "Exit", "NextIteration", "Merge", "Switch", "Identity", "ControlTrigger", "_Retval"];

/// One edit that keeps the encoding sound, so that it reaches past the decoder.
fn mutate(nodes: &mut Vec<NodeDef>, random: &mut Rng) {
    let Some(other) = random.choice(nodes.iter()).cloned() else { return };
    let position = random.usize(..nodes.len());
    let node = &mut nodes[position];
    match random.u8(..10) {
        0..=2 => random.choice(node.input.iter_mut()).into_iter().for_each(|input| input.clone_from(&other.name)),
        3 => random.choice(node.input.iter_mut()).into_iter().zip(other.input).for_each(|(input, new)| *input = new),
        4 => node.input.push(format!("^{}", other.name)),
        5 => node.op = random.choice(STEERING).unwrap().to_owned(),
        6 => *node = NodeDef { name: node.name.clone(), ..other },
        7 => node.device = format!("/cpu:{}", random.u8(..2)),
        8 => match random.choice(node.attr.values_mut()).and_then(|attr| attr.value.as_mut()) {
            Some(Value::I(number)) => *number = random.choice([i64::MIN, -1, 0, 1, 2, 1 << 33, i64::MAX]).unwrap(),
            Some(Value::B(flag)) => *flag ^= true,
            Some(Value::Tensor(tensor)) => {
                tensor.int_val = vec![random.choice([i32::MIN, -1, 0, 3, i32::MAX]).unwrap()]
            }
            _ => {}
        },
        _ => drop(nodes.swap_remove(position)),
    }
}

fn damaged(sound: &[u8], random: &mut Rng) -> Option<GraphDef> {
    if random.u8(..4) == 0 {
        let mut bytes = sound.to_vec();
        bytes[random.usize(..sound.len())] = random.u8(..);
        return GraphDef::decode(bytes.as_slice()).ok();
    }
    let mut graph = GraphDef::decode(sound).unwrap();
    for _ in 0..random.u8(1..4) {
        let functions = graph.library.iter_mut().flat_map(|library| &mut library.function);
        let mut bodies: Vec<_> = functions.map(|function| &mut function.node_def).chain([&mut graph.node]).collect();
        let body = random.usize(..bodies.len());
        mutate(bodies[body], random);
    }
    Some(graph)
}

#[test]
fn mutated_graphs_never_panic_hang_or_leak() {
    let (sim, graphs) = world(GraphOptions::new().devices(2).max_iterations(60).max_tensor_bytes(1 << 16));
    let first_step = |case| request(&list(&serde_json::from_slice::<serde_json::Value>(case).unwrap()["steps"])[0]);
    let mut samples: Vec<_> = CASES.iter().map(|&(case, graph)| (graph.to_vec(), first_step(case))).collect();
    samples.push((PARTITIONS.concat(), Run::new().feed("a", 1.0_f32).feed("b", 2.0_f32).fetch("e")));
    let nested = control_flow::counting_loop("inner", "outer_i", "outer_end", 2, "inner_step Const 1 ^inner_i");
    let nested =
        control_flow::counting_loop("outer", "zero", "n", 2, &format!("{nested}\nouter_step Identity inner int32"));
    for _ in 0..10 {
        let loops = graph(&(control_flow::ZERO_AND_N.to_owned() + &nested));
        samples.push((loops.encode_to_vec(), Run::new().feed("n", 3).fetch("outer")));
        samples.push((graph(RECURSION).encode_to_vec(), Run::new().feed("n", 3).fetch("total")));
    }

    let (mut random, mut ran) = (Rng::with_seed(1), 0);
    for (sound, run) in samples.iter().cycle().take(4000) {
        let Some(graph) = damaged(sound, &mut random) else { continue };
        let Ok(session) = graphs.session(graph.clone()) else { continue };
        ran += usize::from(sim.run(session.run(run.clone().stats(true))).is_ok());
        if let Ok(handle) = graphs.register("s", graph, Registration::new()) {
            sim.run(graphs.execute(&handle, Step::new(0).input("n", 2))).ok();
            graphs.deregister(&handle).unwrap();
            graphs.clean_up(0);
        }
    }
    assert!(ran > 400, "only {ran} of the damaged graphs ran, so too few reach the executor");
    assert_eq!(graphs.usage(), Default::default());
}

#[test]
fn mutated_descriptors_never_panic() {
    let (sim, graphs) = world(GraphOptions::new());
    let (case, sound) = CASES.iter().find(|(case, _)| case.windows(9).any(|name| name == b"proto_map")).unwrap();
    let run = request(&list(&serde_json::from_slice::<serde_json::Value>(case).unwrap()["steps"])[0]);
    let (mut random, mut ran) = (Rng::with_seed(3), 0);
    for _ in 0..300 {
        let mut graph = GraphDef::decode(*sound).unwrap();
        for node in graph.node.iter_mut().filter(|node| node.op == "DecodeProtoV2") {
            let Some(Value::S(source)) = &node.attr["descriptor_source"].value else { panic!("no descriptors") };
            let mut source = source.to_vec();
            *random.choice(source.iter_mut()).unwrap() ^= 1 << random.u8(..3);
            node.attr.insert("descriptor_source".into(), Value::S(source.into()).into());
            node.attr.insert("sanitize".into(), Value::B(true).into());
        }
        ran += usize::from(sim.run(graphs.session(graph).unwrap().run(run.clone())).is_ok());
    }
    assert!((10..290).contains(&ran), "{ran}");
}

#[test]
fn a_mutated_key_is_refused_or_keeps_its_meaning() {
    let sound =
        "/job:a/replica:0/task:1/device:CPU:0;00000000000000ff;/job:b/replica:0/task:0/device:CPU:1;edge_1_x;18:2";
    let (mut random, mut parsed) = (Rng::with_seed(2), 0);
    for _ in 0..5000 {
        let mut letters: Vec<char> = sound.chars().collect();
        letters[random.usize(..sound.len())] = random.choice(['é', ';', ':', '/', '*', '9', 'F', '-', '+']).unwrap();
        if let Ok(key) = letters.into_iter().collect::<String>().parse::<RendezvousKey>() {
            assert_eq!(key.to_string().parse(), Ok(key));
            parsed += 1;
        }
    }
    assert!((500..4500).contains(&parsed), "{parsed}");
}
