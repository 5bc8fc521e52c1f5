//! Handles, step ids and the rendezvous.

use crate::*;
use allcall_core::graph::{Peers, Registration, RendezvousKey, Step, Usage};
use allcall_core::{BoxFuture, Cancel};
use futures_util::future::{Either, FutureExt, join, join3, select};
use std::sync::Arc;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn adder(options: GraphOptions) -> (Sim, GraphManager, String) {
    let (sim, graphs) = world(options);
    let handle = graphs.register("s", graph(ADD), Registration::new().fetch("c")).unwrap();
    (sim, graphs, handle)
}

fn fed(id: i64) -> Step {
    Step::new(id).input("a", vec![1, 2]).input("b:0", vec![3, 4])
}

fn sum() -> Vec<Tensor> {
    vec![vec![4, 6].into()]
}

#[test]
fn inputs_and_outputs_pass_before_during_and_after_a_step() {
    let (sim, graphs, handle) = adder(GraphOptions::new());
    graphs.send_inputs(1, [("a", vec![1, 2].into())]).unwrap();
    let during = sim.sleep(10).map(|()| graphs.send_inputs(1, [("b", vec![3, 4].into())]));
    let step = graphs.execute(&handle, Step::new(1).inputs_follow(true));
    let (early, ran, sent) = sim.run(join3(graphs.recv_outputs(1, ["c"]), step, during));
    assert_eq!((early, ran.unwrap().outputs, sent, sim.now_ms()), (Ok(sum()), vec![], Ok(()), 10));

    sim.run(graphs.execute(&handle, fed(2))).unwrap();
    assert_eq!(sim.run(graphs.recv_outputs(2, ["c:0"])), Ok(sum()));
    assert_fails(sim.run(graphs.recv_outputs(2, ["c"])), Code::Aborted, "twice");
    assert_fails(sim.run(graphs.recv_outputs(2, ["d"])), Code::NotFound, "without sending `d`");
}

#[test]
fn a_feed_that_can_never_come_is_reported() {
    let (sim, graphs, handle) = adder(GraphOptions::new());
    assert_fails(sim.run(graphs.execute(&handle, Step::new(1).input("a", 1))), Code::InvalidArgument, "input `b`");

    let step = graphs.execute(&handle, Step::new(2).input("a", 1).inputs_follow(true));
    let (ran, _) = sim.run(join(step, sim.sleep(10).map(|()| graphs.close_inputs(2))));
    assert_fails(ran, Code::InvalidArgument, "input `b`");
    assert_eq!(sim.now_ms(), 10);

    assert_fails(sim.run(graphs.execute(&handle, fed(3).output("z"))), Code::NotFound, "no output `z`");
    let wrong_type = Step::new(4).input("a", 1).input("b", 1.5_f32);
    assert_fails(sim.run(graphs.execute(&handle, wrong_type)), Code::InvalidArgument, "must be int32");
}

fn edge(name: &str, from: &str, to: &str) -> String {
    let device = |job: &str| format!("'/job:{job}/replica:0/task:0/device:CPU:0'");
    format!("tensor_name='{name}' send_device={} recv_device={} send_device_incarnation=7", device(from), device(to))
}

#[test]
fn a_receive_that_waits_for_itself_is_reported() {
    let edge = edge("x", "localhost", "localhost");
    let (sim, graphs) = world(GraphOptions::new());
    let cycle = graph(&format!("in _Recv tensor_type=int32 {edge}\nout _Send in int32 {edge}"));
    let handle = graphs.register("s", cycle, Registration::new()).unwrap();
    assert_fails(sim.run(graphs.execute(&handle, Step::new(1))), Code::InvalidArgument, "`x` can never come");
}

#[test]
fn a_step_id_is_in_use_while_it_runs_or_holds_outputs() {
    let (sim, graphs, handle) = adder(GraphOptions::new());
    let first = graphs.execute(&handle, Step::new(1).input("a", vec![1, 2]).inputs_follow(true));
    let second = async {
        assert_fails(graphs.execute(&handle, fed(1)).await, Code::AlreadyExists, "still running");
        graphs.send_inputs(1, [("b", vec![3, 4].into())])
    };
    let (first, second) = sim.run(join(first, second));
    assert_eq!((first.is_ok(), second), (true, Ok(())));

    assert_fails(sim.run(graphs.execute(&handle, fed(1))), Code::AlreadyExists, "outputs");
    assert_eq!(sim.run(graphs.execute(&handle, fed(1).replace_finished(true).output("c"))).unwrap().outputs, sum());
    assert_eq!(sim.run(graphs.execute(&handle, fed(1).output("c"))).unwrap().outputs, sum());
}

#[test]
fn a_failure_reaches_waiting_and_later_receives_until_the_clean_up() {
    let (sim, graphs, handle) = adder(GraphOptions::new());
    let bad = Step::new(1).input("a", vec![1, 2]).input("b", vec![1, 2, 3]);
    let (waiting, ran) = sim.run(join(graphs.recv_outputs(1, ["c"]), graphs.execute(&handle, bad)));
    let status = ran.unwrap_err();
    assert!(status.message().starts_with("node `c` (Add)"), "{status}");
    assert_eq!(waiting, Err(status.clone()));
    assert_eq!(sim.run(graphs.recv_outputs(1, ["c"])), Err(status.clone()));
    assert_eq!(sim.run(graphs.execute(&handle, fed(1))).unwrap_err(), status);
    graphs.clean_up(1);
    assert_eq!(sim.run(graphs.execute(&handle, fed(1).output("c"))).unwrap().outputs, sum());

    let (waiting, _) = sim.run(join(graphs.recv_outputs(2, ["c"]), graphs.execute("nope", fed(2))));
    assert_fails(waiting, Code::Aborted, "nope");
}

#[test]
fn deregistering_lets_a_step_finish_and_then_frees_everything() {
    let (sim, graphs) = world(GraphOptions::new());
    let register = |session| graphs.register(session, graph(CALL), Registration::new().fetch("reply")).unwrap();
    let [one, two, three] = ["s", "s", "t"].map(register);
    let step = graphs.execute(&one, Step::new(1).input("to", "slow").output("reply"));
    let (ran, gone) = sim.run(join(step, sim.sleep(10).map(|()| graphs.deregister(&one))));
    assert_eq!((ran.unwrap().outputs, gone), (vec!["slow".into()], Ok(())));
    assert_fails(graphs.deregister(&one), Code::Aborted, &one);
    assert_fails(sim.run(graphs.execute(&one, Step::new(2))), Code::Aborted, &one);

    graphs.deregister_session("s");
    assert_eq!((graphs.graph(&two).is_ok(), graphs.graph(&three).is_ok()), (false, true));
    graphs.deregister_all();
    graphs.clean_up(1);
    assert_eq!(graphs.usage(), Usage::default());
}

#[test]
fn a_timeout_a_cancellation_a_clean_up_and_a_drop_each_stop_the_calls() {
    for (how, code) in [
        ("timeout", Code::DeadlineExceeded),
        ("cancel", Code::Cancelled),
        ("clean up", Code::Aborted),
        ("drop", Code::Cancelled),
    ] {
        let ((sim, graphs), cancel) = (world(GraphOptions::new()), Cancel::new());
        let handle = graphs.register("s", graph(CALL), Registration::new().fetch("reply")).unwrap();
        let step =
            Step::new(1).input("to", "slow").cancel(cancel.clone()).timeout((how == "timeout").then_some(ms(20)));
        let stopped = async {
            let Either::Right(((), step)) = select(Box::pin(graphs.execute(&handle, step)), sim.sleep(20)).await else {
                return;
            };
            match how {
                "cancel" => cancel.cancel(),
                "clean up" => graphs.clean_up(1),
                "drop" => return,
                _ => {}
            }
            assert_eq!(step.await.unwrap_err().code(), code);
        };
        let (waiting, ()) = sim.run(join(graphs.recv_outputs(1, ["reply"]), stopped));
        assert_eq!((waiting.unwrap_err().code(), sim.now_ms()), (code, 20), "{how}");
        sim.run(sim.sleep(1));
        assert!(sim.attempts()[0].aborted, "{how}");
    }
}

#[test]
fn idle_graphs_and_abandoned_steps_expire() {
    let (sim, graphs, handle) = adder(GraphOptions::new().graph_expiry(ms(60_000)).step_expiry(ms(5000)));
    graphs.send_inputs(1, [("a", 1.into())]).unwrap();
    sim.run(graphs.execute(&handle, fed(2))).unwrap();
    let starved = graphs.execute(&handle, Step::new(3).input("a", 1).inputs_follow(true));
    let (starved, never_run) = sim.run(join(starved, graphs.recv_outputs(4, ["c"])));
    assert_fails(starved, Code::DeadlineExceeded, "input `b` was not sent");
    assert_fails(never_run, Code::DeadlineExceeded, "step 4 expired");
    assert_eq!(sim.now_ms(), 5000);

    sim.run(sim.sleep(59_999));
    assert_eq!((graphs.graph(&handle).is_ok(), graphs.usage().steps), (true, 0));
    sim.run(sim.sleep(1001));
    assert_fails(graphs.graph(&handle), Code::Aborted, "expired");
    assert_eq!(graphs.usage(), Usage::default());
}

#[test]
fn a_receive_that_gives_up_leaves_no_trace_and_loses_no_tensor() {
    let (sim, graphs, handle) = adder(GraphOptions::new());
    assert!(graphs.recv_outputs(1, ["c"]).now_or_never().is_none());
    assert_eq!(graphs.usage().steps, 0);

    graphs.send_inputs(1, [("a", vec![1, 2].into())]).unwrap();
    assert!(graphs.recv_outputs(1, ["c"]).now_or_never().is_none());
    sim.run(graphs.execute(&handle, Step::new(1).input("b", vec![3, 4]))).unwrap();
    assert_eq!(sim.run(graphs.recv_outputs(1, ["c"])), Ok(sum()));
}

/// The task `far`, which sends its step's id, or a dead tensor in step 0.
struct Far;

impl Peers for Far {
    fn check(&self, device: &str) -> Result<(), Status> {
        if device.starts_with("/job:far/") { Ok(()) } else { Err(Status::invalid_argument("no such task")) }
    }

    fn receive(&self, step_id: i64, key: RendezvousKey) -> BoxFuture<'static, Result<Option<Tensor>, Status>> {
        assert_eq!((key.name.as_str(), key.incarnation), ("x", 7));
        Box::pin(std::future::ready(Ok((step_id != 0).then(|| Tensor::scalar(step_id as i32)))))
    }
}

#[test]
fn live_and_dead_tensors_pass_from_and_to_another_task() {
    let (sim, graphs) = world(GraphOptions::new().peers(Arc::new(Far)));
    let relay = |from| {
        let (inward, outward) = (edge("x", from, "localhost"), edge("y", "localhost", "far"));
        graph(&format!("in _HostRecv tensor_type=int32 {inward}\nminus Neg in int32\nout _Send minus int32 {outward}"))
    };
    assert_fails(graphs.register("s", relay("unknown"), Registration::new()), Code::InvalidArgument, "no such task");
    let handle = graphs.register("s", relay("far"), Registration::new()).unwrap();
    let key = "/job:localhost/replica:0/task:0/device:CPU:0;7;/job:far/replica:0/task:0/device:CPU:0;y;0:0";
    for (id, expected) in [(5, Some((-5).into())), (0, None)] {
        let (sent, ran) = sim.run(join(graphs.recv_tensor(id, key), graphs.execute(&handle, Step::new(id))));
        assert_eq!((sent, ran.is_ok()), (Ok(expected), true));
    }
}

#[test]
fn the_graphs_of_a_session_share_their_variables() {
    let (sim, graphs) = world(GraphOptions::new());
    let counter = "
        v VarHandleOp dtype=int32 shared_name='v'
        one Const 1
        set AssignVariableOp v one dtype=int32
        down AssignSubVariableOp v one dtype=int32
        read ReadVariableOp v ^down dtype=int32";
    let step = |session, registration, step| {
        let handle = graphs.register(session, graph(counter), registration).unwrap();
        sim.run(graphs.execute(&handle, step)).map(|ran| ran.outputs)
    };
    step("s", Registration::new().target("set"), Step::new(1)).unwrap();
    assert_eq!(step("s", Registration::new().fetch("read"), Step::new(2).output("read")), Ok(vec![0.into()]));
    assert_fails(step("t", Registration::new().fetch("read"), Step::new(3)), Code::NotFound, "has not been assigned");
}
