//! `allcall xla`, against real XLA behind the bridge.

use crate::shell::{Shell, column};
use allcall::tensor::{Limit, Tensor};
use allcall_tests::servers::{XlaBridge, dead_address, fixture, lower_xla_modules};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

fn shell() -> Shell {
    Shell::new().with("XLA", fixture("xla")).with("DEAD", dead_address())
}

/// The bridges are slow to start, so one test has all that needs them.
#[test]
fn xla_runs_on_real_servers() {
    let starting = [(); 2].map(|()| std::thread::spawn(XlaBridge::start));
    let lowered = lower_xla_modules();
    let [a, b] = starting.map(|bridge| bridge.join().unwrap());
    let shell = shell().with("A", &a.address).with("B", &b.address).with("LOWERED", lowered.path());
    let shell = shell.with("ALLCALL_TIMEOUT", "80s");
    let runtime = Runtime::new().unwrap();

    a_network_gives_the_numbers_of_jax_beside_a_dead_server(&shell);
    rows_hold_tensors_tuples_and_counts(&shell);
    assert_eq!([&a, &b].map(|bridge| runtime.block_on(bridge.usage()).handles), [0, 0]);

    // This program waits for an infeed that never comes.
    shell.write("pair.json", "[[1, 2]]");
    let blocked = shell.start("allcall xla run $A $LOWERED/add_infeed.hlo.pb --args pair.json --grace 100ms");
    runtime.block_on(a.until(|usage| usage.running == 1 && usage.handles == 1));
    blocked.signal("INT");
    assert_eq!(column(&blocked.finish().exits(130).rows(), "/status"), ["CANCELLED"]);
    assert_eq!(runtime.block_on(a.usage()).handles, 0);
}

fn a_network_gives_the_numbers_of_jax_beside_a_dead_server(shell: &Shell) {
    let tensors = |tuple: &Value| {
        let elements = tuple.as_array().unwrap().iter();
        Vec::from_iter(elements.map(|json| Tensor::from_json(&json.to_string(), None, Limit::default()).unwrap()))
    };
    let expected = tensors(&shell.run("cat $LOWERED/network.result.json").rows()[0]);
    let command = "allcall xla run $A,$DEAD,$B $LOWERED/network.hlo.pb --args $LOWERED/network.arguments.json";
    let rows = shell.run(command).exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["OK", "UNAVAILABLE", "OK"]);
    assert_eq!(rows[1]["sent"], false);
    assert_eq!([tensors(&rows[0]["response"]), tensors(&rows[2]["response"])], [expected.clone(), expected]);
    shell.run(&format!("{command} --quorum 2")).exits(0);
}

fn rows_hold_tensors_tuples_and_counts(shell: &Shell) {
    let response = |command: &str| shell.run(command).exits(0).rows()[0]["response"].clone();
    // As an editor on Windows saves it.
    shell.write(
        "axpy.json",
        "\u{feff}[\r\n{\"dtype\": \"float32\", \"shape\": [], \"values\": [2]},\r\n[1, 2, 3, 4], [10, 20, 30, 40]]\r\n",
    );
    let axpy = "allcall xla run $A $XLA/axpy.hlo.pb --args axpy.json";
    assert_eq!(response(axpy), json!({"dtype": "float32", "shape": [4], "values": [12.0, 24.0, 36.0, 48.0]}));
    let tuple = response(
        "echo '[[[1,2,3],[4,5,6]], [[7,8],[9,10],[11,12]]]' | allcall xla run $B $XLA/matmul_tuple.hlo.pb --args -",
    );
    assert_eq!((&tuple[0]["values"], &tuple[1]["values"]), (&json!([58.0, 64.0, 139.0, 154.0]), &json!([415.0])));
    assert_eq!(response("allcall xla run $A $LOWERED/constant.hlo.pb")["values"], json!([1, 2, 3, 4, 5, 6]));
    assert_eq!(
        response("allcall xla stats $A $XLA/matmul_tuple.hlo.pb"),
        json!({"flopCount": 33, "transcendentalCount": 6})
    );

    for format in ["csv", "table"] {
        let text = shell.run(&format!("{axpy} --format {format}")).exits(0).stdout;
        assert!(text.lines().count() == 2 && text.contains("[12.0,24.0,36.0,48.0]"), "{text}");
    }
}

#[test]
fn xla_refuses_bad_input_before_any_call() {
    let shell = shell();
    let matmul = |arguments: &str| {
        shell.run(&format!("echo '{arguments}' | allcall xla run $DEAD $XLA/matmul_tuple.hlo.pb --args -"))
    };
    let wide = "[[1,2,3],[4,5,6]]";
    matmul(&format!("[{wide}, {wide}]"))
        .refuses("argument 1 has the shape f32[2,3], but the computation takes f32[3,2]");
    matmul(&format!("[{wide}]")).refuses("takes 2 arguments, but got 1");
    matmul(r#"[{"dtype":"int32","shape":[2,3],"values":[1,2,3,4,5,6]}, 1]"#)
        .refuses("s32[2,3], but the computation takes f32[2,3]");
    matmul(r#"[{"dtype":"float32","shape":[99999,99999],"values":[1]}, 1]"#).refuses("stdin: argument 0: ");
    matmul("{}").refuses("not a JSON array");
    shell.run("allcall xla run $DEAD $XLA/axpy.hlo.pb").refuses("(f32[], f32[4], f32[4]) -> f32[4]; give --args FILE");
    shell.run("allcall xla run $DEAD $XLA/axpy.hlo.txt").refuses("not a serialised HloModuleProto but HLO text");
    shell.run("allcall xla stats $DEAD /dev/null").refuses("no program shape");
    shell.run("allcall xla stats $DEAD missing.pb").refuses("cannot read missing.pb");
}
