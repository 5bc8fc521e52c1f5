//! Conditionals, loops and functions, beyond what the recordings reach.

use crate::*;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// The nodes of a loop `name` that counts from `start` to `end`. `body` may use `NAME_i`, and defines `NAME_step`.
pub(crate) fn counting_loop(name: &str, start: &str, end: &str, parallel: u32, body: &str) -> String {
    let frame = format!("int32 frame_name='{name}' parallel_iterations={parallel}");
    format!(
        "
        {name}_enter Enter {start} {frame}
        {name}_end Enter {end} {frame} is_constant=true
        {name}_merge Merge {name}_enter {name}_next int32 N=2
        {name}_less Less {name}_merge {name}_end int32
        {name}_cond LoopCond {name}_less
        {name}_switch Switch {name}_merge {name}_cond int32
        {name}_i Identity {name}_switch:1 int32
        {body}
        {name}_sum Add {name}_i {name}_step int32
        {name}_next NextIteration {name}_sum int32
        {name} Exit {name}_switch int32"
    )
}

pub(crate) const ZERO_AND_N: &str = "zero Const 0\nn Placeholder dtype=int32";

#[test]
fn loops_nest_and_span_devices() {
    // The inner loop counts to i + 1, so the outer one takes the values 0, 1, 3, 7, 15...
    let inner = counting_loop("inner", "from", "to", 1, "inner_step Const 1 ^inner_i @/cpu:1");
    let body = format!(
        "from Const 0 ^outer_i\none Const 1 ^outer_i\nto Add outer_i one int32 @/cpu:1\n{inner}\nouter_step Identity inner int32"
    );
    let text = ZERO_AND_N.to_owned() + &counting_loop("outer", "zero", "n", 10, &body);
    for (n, expected) in [(0, 0), (1, 1), (100, 127)] {
        assert_eq!(run(&text, Run::new().feed("n", n).fetch("outer")), Ok(vec![expected.into()]));
    }
    assert_fails(run(&text, Run::new().feed("n", 1).fetch("inner")), Code::InvalidArgument, "inside a loop");
}

#[test]
fn iterations_overlap_up_to_their_limit() {
    let body = "
        l_step Const 1 ^l_i
        to Const \"slow\" ^l_i
        method Const \"/pkg.Service/Method\" ^l_i
        reply Rpc to method to protocol='grpc'
        sent Const 0 ^reply
        other_enter Enter zero int32 frame_name='l' parallel_iterations=4
        other_merge Merge other_enter other_next int32 N=2
        other_switch Switch other_merge l_cond int32
        other_next NextIteration sent int32
        other Exit other_switch int32";
    let (sim, graphs) = world(GraphOptions::new());
    let session = graphs.session(graph(&(ZERO_AND_N.to_owned() + &counting_loop("l", "zero", "n", 4, body)))).unwrap();
    let ran = sim.run(session.run(Run::new().feed("n", 12).fetch("l").fetch("other"))).unwrap();
    assert_eq!((ran.outputs, sim.attempts().len(), sim.now_ms()), (vec![12.into(), 0.into()], 12, 3000));
}

#[test]
fn a_loop_on_an_untaken_branch_is_dead_as_a_whole() {
    let text = format!(
        "{ZERO_AND_N}
        p Placeholder dtype=bool
        from Switch zero p int32
        to Switch n p int32
        {}
        either Merge l to int32 N=2",
        counting_loop("l", "from:1", "to:1", 10, "l_step Const 2 ^l_i")
    );
    let step = |p: bool| run(&text, Run::new().feed("n", 5).feed("p", p).fetch("either").fetch("either:1"));
    assert_eq!((step(true), step(false)), (Ok(vec![6.into(), 0.into()]), Ok(vec![5.into(), 1.into()])));
}

#[test]
fn deadness_crosses_devices_on_data_and_control_edges() {
    let text = "
        p Placeholder dtype=bool
        switch Switch p p bool
        yes Identity switch:1 bool
        by_control Const 1 ^yes @/cpu:1
        by_data Cast switch:0 SrcT=bool DstT=int32 @/cpu:1
        either Merge by_data by_control int32 N=2
        anyway ControlTrigger ^yes @/cpu:1
        always Const 7 ^anyway";
    for p in [false, true] {
        let outputs = run(text, Run::new().feed("p", p).fetch("either:1").fetch("always"));
        assert_eq!(outputs, Ok(vec![i32::from(p).into(), 7.into()]));
    }
    assert_fails(run(text, Run::new().feed("p", false).fetch("by_control")), Code::InvalidArgument, "not taken");
}

/// `total` is 1 + 2 + ... + `n`, by recursion.
pub(crate) const RECURSION: &str = "
    n Placeholder dtype=int32
    total sum_to n
    fn sum_to n:int32 -> total:int32=choice:output:0
        choice StatelessIf n n Tcond=int32 Tin=[int32] Tout=[int32] then_branch=more else_branch=same
    fn more n:int32 -> total:int32=add:z:0
        one Const 1
        less Sub n one:output:0 int32
        rest sum_to less:z:0
        add Add n rest:total:0 int32
    fn same n:int32 -> total:int32=n";

#[test]
fn functions_recurse() {
    assert_eq!(run(RECURSION, Run::new().feed("n", 100).fetch("total")), Ok(vec![5050.into()]));
}

#[test]
fn functions_take_attributes_and_lists() {
    let text = "
        i Const 3
        f Const 1.5
        ints twice i int32
        floats twice f float32
        both same i f Ts=[int32,float32]
        fn twice x:T -> y:T=sum:z:0
            sum Add x x T=$T
        fn same xs:Ts -> ys:Ts=call:output
            call PartitionedCall xs Tin=$Ts Tout=$Ts f=copy<Ts
        fn copy xs:Ts -> ys:Ts=xs";
    let outputs = run(text, Run::new().fetch("ints").fetch("floats").fetch("both:1"));
    assert_eq!(outputs, Ok(vec![6.into(), 3.0_f32.into(), 1.5_f32.into()]));
}

#[test]
fn an_index_out_of_range_takes_the_last_branch() {
    let text = "
        index Placeholder dtype=int32
        case Case index index Tin=[int32] Tout=[int32] branches=[same,minus]
        lowered _SwitchN index index int32 num_outs=2
        taken Merge lowered:0 lowered:1 int32 N=2
        fn same x:int32 -> y:int32=x
        fn minus x:int32 -> y:int32=neg:y:0
            neg Neg x int32";
    for (index, expected, branch) in [(0, 0, 0), (1, -1, 1), (9, -9, 1), (-2, 2, 1)] {
        let outputs = run(text, Run::new().feed("index", index).fetch("case").fetch("taken:1"));
        assert_eq!(outputs, Ok(vec![expected.into(), branch.into()]));
    }
}

#[test]
fn faults_in_functions_and_loops_are_refused_at_registration() {
    let call = "x Const 1\ny f x\n";
    for (text, code, words) in [
        (
            format!("{call}fn f x:int32 -> y:int32=x\nodd Frobnicate x"),
            Code::NotFound,
            "function `f`: node `odd` (Frobnicate)",
        ),
        (format!("{call}fn f x:int32 -> y:bool=x"), Code::InvalidArgument, "result 0 must be bool"),
        (format!("{call}fn f x:int32 -> y:int32=ghost:z:0"), Code::InvalidArgument, "`ghost:z:0` is neither"),
        ("y PartitionedCall Tin=[] Tout=[] f=ghost".into(), Code::NotFound, "no function `ghost`"),
        ("x Const 1\ny Exit x int32".into(), Code::InvalidArgument, "in no loop"),
        (
            "x Const 1\ne Enter x int32 frame_name='l'\ny Add x e int32".into(),
            Code::InvalidArgument,
            "different frames",
        ),
        ("after Neg x int32\nx Neg x int32".into(), Code::InvalidArgument, "node `x` (Neg): it is in a cycle"),
    ] {
        assert_fails(world(GraphOptions::new()).1.session(graph(&text)), code, words);
    }
}

#[test]
fn a_loop_that_waits_for_its_own_result_is_reported() {
    let text = ZERO_AND_N.to_owned() + &counting_loop("l", "zero", "n", 1, "l_step Const 1 ^l_i");
    let text = text + "\nagain Enter l int32 frame_name='l' parallel_iterations=1\nout Exit again int32";
    assert_fails(run(&text, Run::new().feed("n", 3).fetch("out")), Code::InvalidArgument, "can never finish");
}
