//! Whom reflection asks, how often, and how long it waits.

use crate::fixture;
use allcall_core::schema::Schema;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::{Attempt, Progress};
use allcall_core::{Code, Detail, Dispatcher, Metadata, Status};
use futures_util::future::join_all;
use prost::Message;
use prost::encoding::bytes;

pub(crate) fn field(number: u32, payload: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(number, &payload.to_vec(), &mut encoded);
    encoded
}

/// Answers as tonic does: a file without its imports, and a miss as the call's status.
fn answer(attempt: &Attempt) -> Script {
    let name = String::from_utf8_lossy(&attempt.request[2..]);
    let file = match (attempt.request[0] >> 3, &*name) {
        (7, _) => return Script::reply(field(6, &field(1, &field(1, b"shop.Shop")))),
        (4, "shop.Shop") => "shop.proto",
        (4, "coupon.Coupon") => "coupon.proto",
        (3, "money.proto") => "money.proto",
        _ => return Script::status(Code::NotFound),
    };
    Script::reply(field(4, &field(1, &fixture(file).encode_to_vec())))
}

/// Each address behaves as its name says.
fn fleet(sim: &Sim) -> Dispatcher {
    sim.dispatcher(|attempt| {
        let is_alpha = attempt.method.path().contains("v1alpha");
        match attempt.address.as_str().trim_end_matches(|digit: char| digit.is_ascii_digit()) {
            "dead" => Script::broken(Progress::NotConnected),
            "frozen" => Script::hang(),
            "plain" => Script::status(Code::Unimplemented),
            "other" => Script::status(Code::NotFound),
            "locked" => Script::status(Code::Unauthenticated),
            "alpha" if !is_alpha => Script::status(Code::Unimplemented),
            "good" if is_alpha => Script::status(Code::Unimplemented),
            _ => answer(attempt).after(10),
        }
    })
}

fn look_up(sim: &Sim, addresses: &[&str], method: &str) -> Result<String, Status> {
    let schema = Schema::new().with_reflection(&fleet(sim), addresses.iter().copied());
    sim.run(schema.method(&method.into())).map(|method| method.input().full_name().to_owned())
}

#[test]
fn one_server_is_asked_once_however_many_want_to_know() {
    let sim = Sim::new();
    let schema = Schema::new().with_reflection(&fleet(&sim), ["good1", "good2"]);
    let methods = ["shop.Shop/Echo", "shop.Shop/Pay"].repeat(50).into_iter().map(Into::into).collect::<Vec<_>>();
    assert!(sim.run(join_all(methods.iter().map(|method| schema.method(method)))).iter().all(Result::is_ok));
    // The service, and then its two imports that are not built in, side by side.
    assert_eq!((sim.attempts().len(), sim.now_ms()), (3, 20));
    assert!(sim.attempts().iter().all(|record| record.attempt.address.as_str() == "good1"));
    assert_eq!(schema.take_warnings(), ["imports not found: `annotations.proto`; no message needs them"]);
}

#[test]
fn calls_with_their_own_headers_share_an_outage_but_not_a_refusal_and_ask_only_their_own_server() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| match (attempt.address.as_str(), attempt.metadata.get("token")) {
        ("dead", _) => Script::broken(Progress::NotConnected),
        ("guarded", Some("good")) => answer(attempt),
        _ => Script::status(Code::Unauthenticated),
    });
    let (schema, echo) = (Schema::new().with_reflection(&dispatcher, ["other"]), "shop.Shop/Echo".into());
    let ask = |address: &str, token: &str| {
        let mut headers = Metadata::new();
        headers.append("token", token).unwrap();
        sim.run(schema.for_call(&address.into(), headers, None).method(&echo)).err().map(|status| status.code())
    };
    assert!((0..100).all(|id| ask("dead", &id.to_string()) == Some(Code::Unavailable)));
    assert_eq!(sim.attempts().len(), 1);
    assert!((0..100).all(|_| ask("guarded", "bad") == Some(Code::Unauthenticated)));
    // Once under each version's name.
    assert_eq!(sim.attempts().len(), 3);
    assert_eq!(ask("guarded", "good"), None);
    assert!(sim.attempts().iter().all(|record| record.attempt.address.as_str() != "other"));
}

#[test]
fn reflection_has_the_token_of_its_batch() {
    let sim = Sim::new();
    let guarded = sim.dispatcher(|attempt| match attempt.metadata.get("authorization") {
        Some("Bearer good") => answer(attempt),
        _ => Script::status(Code::Unauthenticated),
    });
    let dispatcher = guarded.with(|options| options.token_with(async || Ok("good".to_owned())));
    let schema = Schema::new().with_reflection(&dispatcher, ["guarded"]);
    assert_eq!(sim.run(schema.method(&"shop.Shop/Pay".into())).unwrap().input().full_name(), "shop.Payment");
}

#[test]
fn the_older_version_is_tried_second_and_then_remembered() {
    let sim = Sim::new();
    assert_eq!(look_up(&sim, &["alpha"], "shop.Shop/Pay").unwrap(), "shop.Payment");
    let is_alpha: Vec<bool> =
        sim.attempts().iter().map(|record| record.attempt.method.path().contains("alpha")).collect();
    assert_eq!(is_alpha, [false, true, true, true]);
}

#[test]
fn servers_that_cannot_help_do_not_hold_up_one_that_can() {
    let sim = Sim::new();
    let frozen: Vec<String> = (0..50).map(|number| format!("frozen{number}")).collect();
    let addresses: Vec<&str> = frozen.iter().map(String::as_str).chain(["dead", "plain", "other", "good"]).collect();
    assert!(look_up(&sim, &addresses, "shop.Shop/Echo").is_ok());
    assert!(sim.now_ms() < 1000, "{}", sim.now_ms());
    assert!(sim.attempts().iter().all(|record| record.is_over));
}

#[test]
fn the_most_telling_failure_is_reported_without_waiting_for_a_frozen_server() {
    for (addresses, code, words) in [
        (
            &["dead", "frozen", "plain", "good"][..],
            Code::InvalidArgument,
            "good has no `shop.Shp`; did you mean `shop.Shop`?",
        ),
        (&["dead", "frozen", "plain"], Code::Unimplemented, "plain has no server reflection"),
        (&["dead", "locked"], Code::Unauthenticated, "all 2 addresses failed; cannot get the schema from locked"),
        (&["dead1", "dead2"], Code::Unavailable, "all 2 addresses failed; cannot get the schema from dead1"),
    ] {
        let sim = Sim::new();
        let error = look_up(&sim, addresses, "shop.Shp/Echo").unwrap_err();
        assert!(error.code() == code && error.message().starts_with(words), "{error}");
        assert!(sim.now_ms() < 3000);
    }
}

#[test]
fn an_unreachable_address_is_asked_again_only_after_a_while_and_spoils_no_other() {
    let sim = Sim::new();
    let (schema, echo) = (Schema::new().with_reflection(&fleet(&sim), [""; 0]), "shop.Shop/Echo".into());
    let at = |address: &str| sim.run(schema.method_at(&echo, &[address.into()]));
    assert!((0..100).all(|_| at("dead").is_err()));
    assert_eq!(sim.attempts().len(), 1);
    sim.run(sim.sleep(1000));
    assert!(at("dead").is_err() && sim.attempts().len() == 2);
    assert!(at("good").is_ok() && at("dead").is_ok());
}

#[test]
fn the_types_of_details_are_asked_for_once_and_not_without_end() {
    let sim = Sim::new();
    let json = Schema::new().with_reflection(&fleet(&sim), ["good"]).json();
    let shown = |names: &[String]| {
        let details: Vec<Detail> =
            names.iter().map(|name| Detail::new(format!("x/{name}"), &b"\x0a\x01A"[..])).collect();
        let mut text = String::new();
        sim.run(json.details(&details, &mut text));
        text
    };
    for _ in 0..3 {
        let text = shown(&["coupon.Coupon".to_owned(), "a.B".to_owned()]);
        assert_eq!(text, r#"[{"@type":"x/coupon.Coupon","code":"A"},{"@type":"x/a.B","@value":"CgFB"}]"#);
    }
    assert_eq!(sim.attempts().len(), 2);
    shown(&Vec::from_iter((0..2000).map(|number| format!("a.B{number}"))));
    assert_eq!(sim.attempts().len(), 1024);
}

#[test]
fn a_batchs_policies_do_not_apply_to_reflection() {
    let sim = Sim::new();
    let strict =
        fleet(&sim).with(|options| options.timeout(std::time::Duration::from_millis(1)).max_reply_size(1).quorum(3));
    assert!(sim.run(Schema::new().with_reflection(&strict, ["good"]).service("shop.Shop")).is_ok());
}

#[test]
fn a_short_timeout_ends_the_wait_for_a_connection_but_not_for_a_slow_answer() {
    let look_up = |timeout: Option<u64>, delayed: fn(Script) -> Script| {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(move |attempt| delayed(answer(attempt)));
        let dispatcher = dispatcher.with(|options| options.timeout(timeout.map(std::time::Duration::from_millis)));
        let found = sim.run(Schema::new().with_reflection(&dispatcher, ["a"]).load("coupon.Coupon"));
        (found.is_ok(), sim.now_ms())
    };
    assert_eq!(look_up(Some(100), |script| script.connecting(60_000)), (false, 500));
    assert_eq!(look_up(Some(100), |script| script.after(1000)), (true, 1500));
    assert_eq!(look_up(None, |script| script.connecting(60_000)), (true, 60_000));
}

#[test]
fn a_server_that_names_imports_without_end_is_refused() {
    for padding in [0, 1 << 20] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(move |attempt| {
            let name = String::from_utf8_lossy(&attempt.request[2..]).into_owned();
            let import = (name.parse().unwrap_or(0) + 1).to_string();
            let unknown_field = field(99, &vec![0; padding]);
            let file = [field(1, name.as_bytes()), field(3, import.as_bytes()), unknown_field].concat();
            Script::reply(field(4, &field(1, &file)))
        });
        let error = sim.run(Schema::new().with_reflection(&dispatcher, ["a"]).load("a.B")).unwrap_err();
        assert!(error.message().contains("larger than 4096 files or 64 MiB"), "{error}");
        // It stops at the first file that is over a limit.
        assert_eq!(sim.attempts().len(), if padding == 0 { 4097 } else { 64 });
    }
}
