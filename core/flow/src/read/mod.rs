//! Reads a flow, and finds every fault that shows without a schema.

mod document;
mod names;
mod step;
mod template;

pub(crate) use names::suggestion;

use crate::definition::{Definition, Input, Step, located};
use allcall_batch::Status;
use document::{Member, Node, Read, fault, shortened};
use names::Names;

/// The version of the format. A flow that names none has this one.
const VERSION: &str = "1";
/// The most inputs, steps and outputs, each.
const MOST_PARTS: usize = 500;
const KEYS: [&str; 6] = ["version", "description", "inputs", "steps", "outputs", "$schema"];

pub(crate) fn read(name: &str, text: &str) -> Result<Definition, Status> {
    let definition = document::parse(text).and_then(|root| definition(name, &root));
    definition.map_err(|fault| located(name, fault.line, Status::invalid_argument(fault.message)))
}

fn definition(name: &str, root: &Node) -> Read<Definition> {
    let Some(members) = root.members() else {
        return fault(root.line, "a flow is a mapping with `inputs`, `steps` and `outputs`");
    };
    let get = |key| members.iter().find(|member| member.name == key).map(|member| &member.value);
    // Another version may have other keys, so this comes first.
    if let Some(version) = get("version").filter(|version| version.text() != Some(VERSION)) {
        let found = shortened(&version.to_json());
        return fault(version.line, format!("the flow has version {found}, and this allcall reads version {VERSION}"));
    }
    // Keys that start with `x-` are the user's, as a place for anchors.
    if let Some(other) = members.iter().find(|one| !KEYS.contains(&&*one.name) && !one.name.starts_with("x-")) {
        let hint = suggestion(&other.name, &KEYS.map(String::from)[..5], "");
        return fault(other.line, format!("a flow has no `{}`{hint}", shortened(&other.name)));
    }

    let mut names = Names::default();
    let inputs = get("inputs").map_or(Ok(Vec::new()), |inputs| read_inputs(inputs, &mut names))?;
    let Some(steps) = get("steps").filter(|steps| !steps.is_null()) else {
        return fault(root.line, "the flow has no `steps`");
    };
    let steps = named_parts(steps, "steps")?;
    names.steps = steps.iter().map(|step| names.check_new(&step.name, step.line)).collect::<Read<_>>()?;
    let steps = steps.iter().map(|member| step::read(member, &names)).collect::<Read<Vec<_>>>()?;
    check_no_cycle(&steps)?;
    let outputs = get("outputs").map_or(Ok(&[][..]), |outputs| named_parts(outputs, "outputs"))?;
    let outputs = outputs.iter().map(|one| Ok((one.name.clone(), names.formula(&one.value, None, &one.name)?)));
    Ok(Definition {
        name: name.to_owned(),
        description: get("description").map(description).transpose()?,
        inputs,
        steps,
        outputs: outputs.collect::<Read<_>>()?,
    })
}

fn named_parts<'a>(node: &'a Node, key: &str) -> Read<&'a [Member]> {
    match node.members() {
        Some(members) if members.len() > MOST_PARTS => {
            fault(node.line, format!("a flow has at most {MOST_PARTS} {key}"))
        }
        Some(members) => Ok(members),
        None if node.is_null() => Ok(&[]),
        None => fault(node.line, format!("`{key}` is a mapping, with a name before each, as in `NAME: …`")),
    }
}

fn description(node: &Node) -> Read<String> {
    node.text().map_or_else(|| fault(node.line, "`description` is text"), |text| Ok(text.trim().to_owned()))
}

/// A mapping from names to defaults, or a list of names and such mappings.
fn read_inputs(node: &Node, names: &mut Names) -> Read<Vec<Input>> {
    let mut inputs = Vec::new();
    let mut add = |name: &str, line, value: Option<&Node>| {
        if inputs.len() == MOST_PARTS {
            return fault(line, format!("a flow has at most {MOST_PARTS} inputs"));
        }
        let name = names.check_new(name, line)?;
        names.inputs.push(name.clone());
        inputs.push(read_input(name, value.filter(|value| !value.is_null()))?);
        Ok(())
    };
    for item in node.items() {
        match (item.text(), item.members()) {
            (Some(name), _) => add(name, item.line, None)?,
            (_, Some(members)) => match members.iter().find(|one| one.name == "name") {
                Some(_) if members.iter().any(|one| one.name == "default") => {
                    return fault(item.line, "write an input with a default as `NAME: {default: VALUE}`");
                }
                _ => members.iter().try_for_each(|one| add(&one.name, one.line, Some(&one.value)))?,
            },
            _ => return fault(item.line, "an input is a name, or `NAME: DEFAULT`"),
        }
    }
    Ok(inputs)
}

/// A default that is a mapping must stand under `default`, so that a slip in that word is not taken for a value.
fn read_input(name: String, value: Option<&Node>) -> Read<Input> {
    let Some(members) = value.and_then(Node::members) else {
        return Ok(Input { name, default: value.map(Node::to_json), description: None });
    };
    let mut input = Input { name, default: None, description: None };
    for Member { name: key, line, value } in members {
        match key.as_str() {
            "default" => input.default = Some(value.to_json()),
            "description" => input.description = Some(description(value)?),
            _ => {
                let hint = suggestion(key, &["default", "description"].map(String::from), "");
                return fault(*line, format!("input `{}` has no `{}`{hint}", input.name, shortened(key)));
            }
        }
    }
    Ok(input)
}

fn check_no_cycle(steps: &[Step]) -> Read<()> {
    let needs = Vec::from_iter(steps.iter().map(Step::needs));
    let mut can_run = vec![false; steps.len()];
    while let Some(next) = (0..steps.len()).find(|&at| !can_run[at] && needs[at].iter().all(|&other| can_run[other])) {
        can_run[next] = true;
    }
    let Some(mut at) = can_run.iter().position(|can_run| !can_run) else { return Ok(()) };
    // Each step that is left needs another that is left, so following them leads round a cycle.
    let mut path = Vec::new();
    while !path.contains(&at) {
        path.push(at);
        at = *needs[at].iter().find(|&&other| !can_run[other]).expect("a step that cannot run waits for another");
    }
    let cycle = path.into_iter().skip_while(|&step| step != at).chain([at]);
    let cycle = Vec::from_iter(cycle.map(|step| format!("`{}`", steps[step].name))).join(" needs ");
    fault(steps[at].line, format!("the steps form a cycle: {cycle}; take out one of those variables or `after`"))
}
