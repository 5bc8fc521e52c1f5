//! The stages of a job, with the caller's functions as their expressions.

use crate::fields::Fields;
use allcall_core::rows::{Expression, JobOptions};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// One of the caller's functions, over JSON text.
    type Stage;

    /// Gives the JSON of its `results`, or a failure.
    #[wasm_bindgen(method)]
    fn run(this: &Stage, json: &str) -> Fields;
}

type AddStage = fn(JobOptions, Expression) -> JobOptions;

const STAGES: [(&str, AddStage); 5] = [
    ("map", JobOptions::map),
    ("expect", JobOptions::expect),
    ("next", JobOptions::next),
    ("each", JobOptions::each),
    ("select", JobOptions::select),
];

/// `options` with the functions in `settings.stages`, and the settings that go with them.
pub(super) fn with_stages(mut options: JobOptions, settings: &Fields) -> JobOptions {
    for (name, add) in STAGES {
        if let Some(stage) = settings.object("stages").and_then(|stages| stages.object(name)) {
            options = add(options, expression(name, stage.unchecked_into()));
        }
    }
    if settings.is_set("paginate") {
        options = options.paginate();
    }
    let size = |name| settings.number(name).map(|size| size as usize);
    (options.batch(size("batch")).batch_bytes(size("batchBytes")).bisect(settings.is_set("bisect")))
        .keep(settings.list("keep"))
        .max_messages(settings.number("maxMessages").map(|most| most as u64))
}

fn expression(name: &'static str, stage: Stage) -> Expression {
    Expression::named(name, move |json| {
        let answer = stage.run(json);
        answer.check().map(|()| answer.list("results"))
    })
}
