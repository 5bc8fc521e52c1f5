//! What the page is told of the command line. `wasm/console/src/session.ts` describes each field.

use crate::args::{GivenFlag, header_set_by};
use crate::schema::SchemaArgs;
use allcall::{Address, Options};
use serde_json::{Map, Value, json};

/// The flags of `allcall ui` that a call has no use for.
const OWN_FLAGS: [&str; 4] = ["allow", "page", "port", "verbose"];

pub(super) struct Session<'a> {
    pub(super) addresses: &'a [Address],
    pub(super) allowed: &'a [Address],
    pub(super) is_demo: bool,
    pub(super) schema: &'a SchemaArgs,
    pub(super) options: &'a Options,
    pub(super) flags: &'a [GivenFlag],
}

impl Session<'_> {
    pub(super) fn json(&self) -> String {
        let texts = |addresses: &[Address]| Vec::from_iter(addresses.iter().map(Address::to_string));
        let flags = self.flags.iter().filter(|flag| !OWN_FLAGS.contains(&flag.name.as_str()));
        let relay = json!({
            "allowed": texts(self.allowed),
            "schemaFiles": Vec::from_iter(self.schema.files().map(|path| path.display().to_string())),
            "reflects": self.schema.uses_reflection(),
            "policies": self.policies(),
            "flags": Vec::from_iter(flags.map(flag_json)),
        });
        json!({ "addresses": texts(self.addresses), "isDemo": self.is_demo, "relay": relay }).to_string()
    }

    /// Only those that differ from the defaults, by the names of the npm package's options.
    fn policies(&self) -> Map<String, Value> {
        let by_name = |options: &Options| {
            let timeout_ms = options.get_timeout().map(|limit| limit.unwrap_or_default().as_secs_f64() * 1000.0);
            [
                ("timeoutMs", json!(timeout_ms)),
                ("retries", json!(options.get_retries())),
                ("retryOn", options.get_retry_on().into_iter().map(|code| code as i32).collect()),
                ("retryThrottle", json!(options.get_retry_throttle())),
                ("waitForReady", json!(options.get_wait_for_ready())),
            ]
        };
        let pairs = by_name(self.options).into_iter().zip(by_name(&Options::new()));
        pairs.filter(|(own, usual)| own != usual).map(|((name, value), _)| (name.to_owned(), value)).collect()
    }
}

fn flag_json(GivenFlag { name, value }: &GivenFlag) -> Value {
    let Some(value) = value else { return json!({ "name": name }) };
    let is_secret = match name.as_str() {
        "header" | "reflect-header" => !value.starts_with('@'),
        "passphrase" | "token-command" => true,
        // Its URL may hold a password.
        "proxy" => value.contains('@'),
        _ => false,
    };
    let mut flag =
        if is_secret { json!({ "name": name, "isSecret": true }) } else { json!({ "name": name, "value": value }) };
    if let Some(header) = header_set_by(name, value) {
        flag["header"] = header.into();
    }
    flag
}
