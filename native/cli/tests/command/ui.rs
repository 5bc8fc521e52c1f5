//! `allcall ui`: who may use its relay, and what the relay adds to a call. The browser's tests are in `wasm/test`.

use crate::scripted::Scripted;
use crate::shell::{Running, Shell, wait_until};
use allcall::{Call, Client, Code, Outcome};
use allcall_relay::RelayTransport;
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";

struct Console {
    running: Running,
    host: String,
    token: String,
}

impl Console {
    /// Serves a page of one word, so that these tests need no build of the real one.
    fn start(shell: &Shell, arguments: &str) -> Self {
        shell.run("mkdir -p page; echo hello >page/index.html; echo secret >beside").exits(0);
        let running = shell.start(&format!("allcall ui --port 0 --page page {arguments}"));
        let url = running.line();
        let (host, token) =
            url.strip_prefix("http://").unwrap().trim_end().trim_end_matches('/').split_once('/').unwrap();
        Self { host: host.to_owned(), token: token.to_owned(), running }
    }

    /// The status and the head of the answer to a request with exactly these headers.
    fn ask(&self, target: &str, headers: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(&self.host).unwrap();
        write!(socket, "GET {target} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            socket.read_exact(&mut byte).unwrap();
            head.push(byte[0]);
        }
        let head = String::from_utf8(head).unwrap();
        (head[9..12].parse().unwrap(), head)
    }

    fn session(&self) -> String {
        let mut socket = TcpStream::connect(&self.host).unwrap();
        write!(socket, "GET /{}/session.json HTTP/1.0\r\nHost: {}\r\n\r\n", self.token, self.host).unwrap();
        std::io::read_to_string(socket).unwrap().split_once("\r\n\r\n").unwrap().1.to_owned()
    }

    /// Runs `page` with a client whose calls go through the relay, and then closes the socket.
    async fn as_page<T>(&self, page: impl AsyncFnOnce(allcall::Dispatcher) -> T) -> T {
        let mut request = format!("ws://{}/{}/relay", self.host, self.token).into_client_request().unwrap();
        request.headers_mut().insert("origin", format!("http://{}", self.host).parse().unwrap());
        let socket = tokio::net::TcpStream::connect(&self.host).await.unwrap();
        let (to_process, from_process) = tokio_tungstenite::client_async(request, socket).await.unwrap().0.split();
        let (transport, packets) = RelayTransport::new();
        let receiving = from_process.for_each(async |message| transport.receive(message.unwrap().into_data()));
        tokio::select! {
            result = page(Client::new().with_transport(Arc::new(transport.clone()))) => result,
            _ = packets.map(|packet| Ok(Message::binary(packet))).forward(to_process) => panic!("cannot send"),
            () = receiving => panic!("the relay closed its socket"),
        }
    }

    fn gather(&self, server: &Scripted, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        server.runtime.block_on(self.as_page(async |page| page.gather(calls).await))
    }
}

fn script(address: &str, script: &str) -> Call {
    Call::new(address, "t.S/M", script.to_owned())
}

#[test]
fn nothing_is_served_without_the_token() {
    let shell = Shell::new();
    let (console, other) = (Console::start(&shell, ""), Console::start(&shell, ""));
    let Console { host, token, .. } = &console;
    let headers = format!("Host: {host}\r\nOrigin: http://{host}\r\n{UPGRADE}");
    assert_eq!(console.ask(&format!("/{token}/relay"), &headers).0, 101);
    assert!(host.starts_with("127.0.0.1:") && token.len() >= 22 && *token != other.token);

    let wrong = ["", "/", "/x", &format!("/{}", &token[1..]), &format!("/{token}x"), &format!("/{}", other.token)];
    for start in wrong {
        for route in ["/", "/index.html", "/relay", "/session.json", "/schema.binpb", &format!("/relay?token={token}")]
        {
            let (status, head) = console.ask(&format!("{start}{route}"), &headers);
            assert!(status == 403 && !head.contains(token), "{start}{route}: {head}");
        }
    }
}

#[test]
fn another_origin_is_refused_even_with_the_token() {
    let shell = Shell::new();
    let console = Console::start(&shell, "");
    let Console { host, token, .. } = &console;
    let others =
        ["null", "", "http://example.test", "http://127.0.0.1", "http://127.0.0.1:1", &format!("https://{host}")];
    let tricks = [format!("http://{host}.example.test"), format!("http://{host}\r\nOrigin: http://example.test")];
    for origin in others.map(str::to_owned).into_iter().chain(tricks) {
        for route in ["", "relay", "session.json"] {
            let (status, head) =
                console.ask(&format!("/{token}/{route}"), &format!("Host: {host}\r\nOrigin: {origin}\r\n{UPGRADE}"));
            assert!(status == 403 && !head.contains("access-control"), "{origin}, {route}: {head}");
        }
    }
    assert_eq!(console.ask(&format!("/{token}/relay"), &format!("Host: {host}\r\n{UPGRADE}")).0, 403);
}

#[test]
fn another_host_is_refused_even_with_the_token_and_a_matching_origin() {
    let shell = Shell::new();
    let console = Console::start(&shell, "");
    let (token, port) = (&console.token, console.host.rsplit(':').next().unwrap());
    let ask = |host: &str, route| {
        console.ask(&format!("/{token}/{route}"), &format!("Host: {host}\r\nOrigin: http://{host}\r\n{UPGRADE}")).0
    };
    assert_eq!([ask(&format!("localhost:{port}"), ""), ask(&format!("localhost:{port}"), "relay")], [200, 101]);
    let names = ["rebound.test", "127.0.0.1.rebound.test", "localhost.rebound.test", "0.0.0.0", ""];
    for host in
        names.map(|name| format!("{name}:{port}")).iter().map(String::as_str).chain(["127.0.0.1", "127.0.0.1:1"])
    {
        assert_eq!([ask(host, ""), ask(host, "relay"), ask(host, "session.json")], [403; 3], "{host}");
    }
    assert_eq!(console.ask(&format!("/{token}/"), "Accept: */*").0, 403);
    assert_eq!(console.ask(&format!("http://rebound.test:{port}/{token}/"), &format!("Host: {}", console.host)).0, 403);
}

#[test]
fn an_address_that_was_not_allowed_is_never_dialled() {
    let (first, second) = (Scripted::start(), Scripted::start());
    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    bystander.set_nonblocking(true).unwrap();
    // This variable is for `allcall worker`.
    let shell = first
        .shell([""])
        .with("B", second.address())
        .with("ALLCALL_ALLOW", bystander.local_addr().unwrap().to_string());
    let console = Console::start(&shell, "$A --allow $B");

    let addresses = [first.address(), second.address(), bystander.local_addr().unwrap().to_string()];
    let outcomes = console.gather(&first, addresses.iter().map(|address| script(address, "message hi\nok")));
    let endings: Vec<_> = outcomes.iter().map(|outcome| (outcome.code(), outcome.sent)).collect();
    assert_eq!(endings, [(Code::Ok, true), (Code::Ok, true), (Code::PermissionDenied, false)]);
    assert!(outcomes[2].message().ends_with(&format!("--allow {}", addresses[2])), "{}", outcomes[2].message());
    assert_eq!(bystander.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    let only_first: Value = serde_json::from_str(&Console::start(&shell, "$A").session()).unwrap();
    assert_eq!(only_first["relay"]["allowed"], json!(addresses[..1]));
    let session: Value = serde_json::from_str(&console.session()).unwrap();
    assert_eq!((&session["addresses"], &session["relay"]["allowed"]), (&json!(addresses[..1]), &json!(addresses[..2])));
}

#[test]
fn only_the_pages_own_files_are_served_and_no_other_page_may_frame_them() {
    let shell = Shell::new();
    let console = Console::start(&shell, "");
    let ask = |path: &str| console.ask(&format!("/{}{path}", console.token), &format!("Host: {}", console.host));
    let (status, head) = ask("/");
    assert!(status == 200 && head.contains("frame-ancestors 'none'") && head.contains("no-store"), "{head}");
    assert!(ask("").1.contains(&format!("location: /{}/\r\n", console.token)));
    for path in ["/../beside", "/%2e%2e/beside", &format!("/{}", shell.path("beside").display())] {
        assert_eq!(ask(path).0, 404, "{path}");
    }
}

#[test]
fn headers_and_tokens_reach_the_server_and_never_the_page() {
    let server = Scripted::start();
    let shell = server.shell([""]);
    shell.run("mkdir -p config/allcall").exits(0);
    shell.write(
        "config/allcall/profiles.toml",
        format!("[prod]\naddresses = '{}'\nheader = 'x-profile: hunter1'", server.address()),
    );
    let config = shell.path("config");
    let shell = shell.with("XDG_CONFIG_HOME", config).with("ALLCALL_PASSPHRASE", "hunter2");
    let secrets = "-H 'x-key: hunter3' --reflect-header 'x-reflect: hunter4' \
                   --token-command 'echo >>runs; echo hunter$(grep -c ^ runs)6'";
    let console = Console::start(&shell, &format!("--profile prod --timeout 2m --proto $ETCD {secrets}"));

    let needs = "require x-profile: hunter1\nrequire x-key: hunter3\nrequire authorization: Bearer hunter26";
    let needs_reflect = format!("{needs}\nrequire x-reflect: hunter4\nmessage hi\nok");
    let calls = [
        script(&server.address(), &format!("{needs}\nmessage hi\nok")),
        Call::new(server.address(), "grpc.reflection.v1.ServerReflection/ServerReflectionInfo", needs_reflect.clone()),
    ];
    assert!(console.gather(&server, calls).iter().all(Outcome::is_ok));
    assert_eq!(console.gather(&server, [script(&server.address(), &needs_reflect)])[0].code(), Code::Unauthenticated);

    let proxy = "--proxy http://me:hunter5@${A#*//}";
    let session =
        Console::start(&shell, &format!("--profile prod --timeout 2m --proto $ETCD {secrets} {proxy}")).session();
    assert!(!session.contains("hunter"), "{session}");
    let relay = &serde_json::from_str::<Value>(&session).unwrap()["relay"];
    assert_eq!((&relay["policies"], &relay["reflects"]), (&json!({"timeoutMs": 120_000.0}), &json!(false)));
    let flags = relay["flags"].as_array().unwrap();
    assert!(flags.contains(&json!({"name": "profile", "value": "prod"})), "{flags:?}");
    assert_eq!(flags.iter().filter(|flag| flag["isSecret"] == true).count(), 5, "{flags:?}");

    console.running.signal("INT");
    let ran = console.running.finish().exits(130);
    assert!(!ran.stderr.contains("hunter") && !ran.stderr.contains(&console.token), "{}", ran.stderr);
}

#[test]
fn closing_the_page_cancels_its_calls() {
    let server = Scripted::start();
    let shell = server.shell([""]);
    let console = Console::start(&shell, "$A");
    server.runtime.block_on(console.as_page(async |page| {
        let mut events = page.streams(vec![script(&server.address(), "track k\nmessage hi\nhang"); 20]);
        assert_eq!(events.by_ref().take(20).count().await, 20);
        // Dropping the batch would cancel the calls one by one, which a tab that crashes does not do.
        std::mem::forget(events);
    }));
    wait_until("the server has no open call", || server.count("k")[..2] == [20, 0]);
}

#[test]
fn what_cannot_work_is_refused_before_it_listens() {
    let shell = Shell::new();
    let console = Console::start(&shell, "");
    let port = console.host.rsplit(':').next().unwrap();
    shell.write("none", "# no servers\n");
    for (arguments, cause) in [
        (format!("--page page --port {port}"), "choose another with --port"),
        ("--page .".into(), "it has no index.html"),
        ("--page page @none".into(), "@none names no address"),
        ("--page page --allow a:b".into(), "is not an address"),
        ("--page page a:1 --proto missing.proto".into(), "missing.proto"),
        ("--page page a:1 --protoset-out saved".into(), "saves no schema"),
    ] {
        assert_eq!(shell.run(&format!("allcall ui {arguments}")).refuses(cause).stdout, "");
    }
}
