//! Against a real Temporal server, which limits its callers' rate.

use crate::shell::{Shell, column};
use allcall_tests::servers::Temporal;

#[test]
fn rate_and_retries_get_every_call_through_and_details_are_decoded() {
    let temporal = Temporal::start();
    let shell = Shell::new().with("A", &temporal.address).with("W", "temporal.api.workflowservice.v1.WorkflowService");
    shell.write_lines("in", [r#"{"namespace":"default"}"#; 300]);

    let rushed = shell.run("allcall call $A $W/ListWorkflowExecutions --requests in").exits(1).rows();
    let refused = rushed.iter().find(|row| row["status"] == "RESOURCE_EXHAUSTED").unwrap();
    assert_eq!(refused["details"][0]["cause"], "RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT", "{refused}");

    let flags = "--rate 40 --retries 20 --retry-on RESOURCE_EXHAUSTED --timeout 80s";
    let paced = shell.run(&format!("allcall call $A $W/ListWorkflowExecutions --requests in {flags}")).exits(0).rows();
    assert_eq!(column(&paced, "/status"), ["OK"; 300]);

    let missing = shell.run(r#"allcall call $A $W/DescribeNamespace -d '{"namespace":"nope"}'"#).exits(1).rows();
    assert_eq!(missing[0]["details"][0]["namespace"], "nope", "{missing:?}");
}
