//! Flows: any text is read or refused with a line, and what is read can be drawn.

#![no_main]

use allcall_core::Code;
use allcall_core::flow::Flow;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Flow::parse("f", text) {
        Ok(flow) => {
            assert!(flow.steps().all(|step| !step.needs.contains(&step.name)));
            assert!(flow.to_dot().ends_with("}\n") && flow.to_mermaid().starts_with("flowchart"));
        }
        Err(refusal) => {
            assert_eq!(refusal.code(), Code::InvalidArgument);
            assert!(refusal.message().starts_with("f, line "), "{refusal}");
        }
    }
});
