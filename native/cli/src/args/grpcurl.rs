//! Reads a grpcurl command line, and gives allcall's words for it.
//!
//! grpcurl has no subcommand first: `[flags] [ADDRESS] [list|describe] [SYMBOL]`. Its flags take one dash or two.

use super::words::{find_flag, takes_next_word};
use allcall::Status;
use clap::Command;
use std::ffi::OsString;

/// grpcurl's flags that take a value, and its switches.
const WITH_VALUE: [&str; 22] = [
    "H",
    "alts-handshaker-service",
    "alts-target-service-account",
    "authority",
    "cacert",
    "cert",
    "connect-timeout",
    "d",
    "format",
    "import-path",
    "keepalive-time",
    "key",
    "max-msg-sz",
    "max-time",
    "proto",
    "proto-out-dir",
    "protoset",
    "protoset-out",
    "reflect-header",
    "rpc-header",
    "servername",
    "user-agent",
];
const SWITCHES: [&str; 14] = [
    "allow-unknown-fields",
    "alts",
    "emit-defaults",
    "expand-headers",
    "format-error",
    "help",
    "insecure",
    "msg-template",
    "plaintext",
    "unix",
    "use-reflection",
    "v",
    "version",
    "vv",
];

/// grpcurl's flags that have another name here, for those who mix them with a subcommand.
pub(super) const RENAMED: [(&str, &str); 10] = [
    ("allow-unknown-fields", "--lenient"),
    ("emit-defaults", "--default-values"),
    ("expand-headers", "--header-file"),
    ("format-error", "--format jsonl"),
    ("keepalive-time", "--keepalive, with a unit, as in 10s"),
    ("max-msg-sz", "--max-reply-size"),
    ("max-time", "--timeout, with a unit, as in 10s"),
    ("msg-template", "allcall describe --template"),
    ("unix", "an address of the form unix:PATH"),
    ("use-reflection", "--reflect"),
];

/// A command line, taken apart by grpcurl's rules.
#[derive(Default)]
struct Line {
    /// grpcurl's flags in their order. A switch has the value `true`; one that is turned off is left out.
    flags: Vec<(&'static str, String)>,
    /// Whether any of them is spelled as allcall would never spell a flag.
    has_own_spelling: bool,
    /// Flags that only allcall has, with their values.
    others: Vec<String>,
    operands: Vec<String>,
}

/// allcall's words for `words`, if those are a grpcurl command line. `variable` reads the environment.
pub(super) fn translate(
    root: &Command,
    words: &[OsString],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Vec<OsString>>, Status> {
    let Some(line) = words[1..].iter().map(|word| word.to_str()).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let line = Line::read(root, &line);
    let is_grpcurl = match line.operands.first().map(String::as_str) {
        None => line.has_own_spelling && (line.has("help") || line.has("version")),
        // `allcall list -plaintext` is a slip in allcall's own form, since grpcurl's flags come first.
        Some(verb @ ("list" | "describe")) => line.has_own_spelling && words[1] != verb,
        Some(first) if root.find_subcommand(first).is_some() => false,
        Some(first) => line.has_own_spelling || first.contains([':', '/']),
    };
    if !is_grpcurl {
        return Ok(None);
    }
    let translated = line.translate(variable)?.into_iter().map(OsString::from);
    Ok(Some(std::iter::once(words[0].clone()).chain(translated).collect()))
}

impl Line {
    fn read(root: &Command, words: &[&str]) -> Self {
        let (mut line, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')).filter(|_| word != "-") else {
                line.operands.push(word.to_owned());
                continue;
            };
            if word == "--" {
                line.operands.extend(words.by_ref().map(str::to_owned));
                break;
            }
            let (name, given) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let known = |names: &[&'static str]| names.iter().copied().find(|known| *known == name);
            if let Some(name) = known(&WITH_VALUE) {
                let Some(value) = given.or_else(|| words.next()) else {
                    // clap says that the value is missing.
                    line.others.push(format!("--{name}"));
                    break;
                };
                line.flags.push((name, value.to_owned()));
            } else if let Some(name) = known(&SWITCHES) {
                line.flags.retain(|(earlier, _)| *earlier != name);
                if !matches!(given, Some("0" | "f" | "F" | "false" | "False" | "FALSE")) {
                    line.flags.push((name, "true".to_owned()));
                }
            } else {
                line.others.push(word.to_owned());
                if find_flag(root, word).is_some_and(takes_next_word) {
                    line.others.extend(words.next().map(str::to_owned));
                }
                continue;
            }
            line.has_own_spelling |= find_flag(root, word.split('=').next().unwrap_or(word)).is_none()
                && word != "--help"
                && word != "--version";
        }
        line
    }

    fn last(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|(flag, _)| *flag == name).map(|(_, value)| value.as_str())
    }

    fn has(&self, name: &str) -> bool {
        self.last(name).is_some()
    }

    fn translate(mut self, variable: impl Fn(&str) -> Option<String>) -> Result<Vec<String>, Status> {
        if let Some(flag) = ["help", "version"].into_iter().find(|flag| self.has(flag)) {
            return Ok(vec![format!("--{flag}")]);
        }
        let verb_at = self.operands.iter().take(2).position(|operand| ["list", "describe"].contains(&operand.as_str()));
        if self.has("unix") && verb_at != Some(0) {
            let path = &self.operands[0];
            self.operands[0] = match path.strip_prefix('@') {
                Some(name) => format!("unix-abstract:{name}"),
                None if path.starts_with("unix:") => path.clone(),
                None => format!("unix:{path}"),
            };
        }
        let subcommand = verb_at.map_or_else(|| "call".to_owned(), |at| self.operands.remove(at));
        let is_call = verb_at.is_none();

        // grpcurl's defaults: TLS also on loopback, and no time limit.
        let mut words = vec![subcommand, "--timeout=none".to_owned()];
        if !self.has("plaintext") {
            words.push("--tls".to_owned());
        }
        if let Some(data) = self.last("d").filter(|data| is_call && !data.is_empty()) {
            words.push(format!("--data={data}"));
        }
        for (name, value) in &self.flags {
            words.extend(self.flag(name, value, is_call, &variable)?);
        }
        words.extend(self.others);
        words.push("--".to_owned());
        words.extend(self.operands);
        Ok(words)
    }

    /// allcall's words for one flag. Like grpcurl, it passes over those that have no effect on this line.
    fn flag(
        &self,
        name: &str,
        value: &str,
        is_call: bool,
        variable: &impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<String>, Status> {
        let set = |flag: &str, value: &str| vec![format!("--{flag}={value}")];
        let switch = |flag: &str| vec![format!("--{flag}")];
        let seconds = || {
            if value.parse::<f64>().is_ok() {
                format!("{}{value}s", if value.starts_with('.') { "0" } else { "" })
            } else {
                value.to_owned()
            }
        };
        let header = || if self.has("expand-headers") { expand(value, variable) } else { Ok(value.to_owned()) };
        Ok(match name {
            "alts" | "alts-handshaker-service" | "alts-target-service-account" => {
                return Err(Status::invalid_argument(format!(
                    "grpcurl's -{name} has no counterpart: allcall does not speak ALTS"
                )));
            }
            "proto-out-dir" => {
                let cause =
                    "grpcurl's -proto-out-dir has no counterpart; -protoset-out saves the schema as a descriptor set";
                return Err(Status::invalid_argument(cause));
            }
            "allow-unknown-fields" | "emit-defaults" | "format" | "max-msg-sz" | "rpc-header" if !is_call => Vec::new(),
            "cacert" | "servername" if self.has("plaintext") || self.has("insecure") => Vec::new(),
            // Rows always hold the error, and `describe` always has a template.
            "d" | "expand-headers" | "format-error" | "msg-template" | "unix" => Vec::new(),
            "H" => set("header", &header()?),
            "rpc-header" | "reflect-header" => set(name, &header()?),
            "user-agent" => set("header", &format!("user-agent: {value}")),
            "allow-unknown-fields" => switch("lenient"),
            "emit-defaults" => switch("default-values"),
            "use-reflection" => switch("reflect"),
            "insecure" | "plaintext" => switch(name),
            "v" | "vv" if is_call => [switch("verbose"), switch("show-metadata")].concat(),
            "v" | "vv" => switch("verbose"),
            "format" if matches!(value, "json" | "text") => set("message-format", value),
            "max-msg-sz" if value == "0" => Vec::new(),
            "max-msg-sz" => set("max-reply-size", value),
            "max-time" if is_call => [set("timeout", &seconds()), set("deadline", &seconds())].concat(),
            "max-time" => set("timeout", &seconds()),
            "keepalive-time" => set("keepalive", &seconds()),
            "connect-timeout" => set(name, &seconds()),
            _ => set(name, value),
        })
    }
}

/// Replaces each `${NAME}` by that variable.
fn expand(header: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, Status> {
    let (mut expanded, mut rest) = (String::new(), header);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let missing = || Status::invalid_argument(format!("a header names the variable {name}, which is not set"));
        expanded.extend([before, &variable(name).ok_or_else(missing)?]);
        rest = after;
    }
    Ok(expanded + rest)
}
