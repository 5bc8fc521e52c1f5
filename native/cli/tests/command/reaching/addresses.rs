//! The forms of an address, and the authority that a server sees.

use super::{is_isolated, listening, unreached};
use crate::shell::Shell;
use allcall_tests::echo::{self, Behaviour, Echo};
use allcall_tests::servers::{Certificates, dead_address, tool};

#[test]
fn a_socket_may_have_an_escaped_path() {
    let shell = Shell::new();
    let _server = Echo::on_unix_socket(&shell.path("a b.sock"));
    shell.run("allcall call unix:a%20b.sock,unix://$PWD/a%20b.sock x.S/Echo --raw").exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_socket_may_be_abstract() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    let name = format!("allcall-test-{}", std::process::id());
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _server = Echo::on_unix_listener(listener, format!("unix-abstract:{name}").into());
    let shell = Shell::new().with("NAME", &name);
    shell.run("allcall call unix-abstract:$NAME,unix:@$NAME x.S/Echo --raw").exits(0);
    unreached(shell.run("allcall call unix-abstract:$NAME-not x.S/Echo --raw"), &format!("unix-abstract:{name}-not"));
}

#[test]
fn the_schemes_of_grpcs_naming_rules_reach_the_server() {
    let server = Echo::healthy();
    let shell = Shell::new().with("P", server.port().to_string());
    let forms = ":$P,dns:/localhost:$P,dns:///127.0.0.1:$P,passthrough:///localhost:$P,ipv4:127.0.0.1:$P";
    assert_eq!(shell.run(&format!("allcall call {forms} x.S/Echo --raw")).exits(0).rows().len(), 5);
}

#[test]
fn an_address_may_name_its_dns_server() {
    if !is_isolated() {
        return;
    }
    let server = Echo::start_on(["192.0.2.1:9000"], Behaviour::default());
    let mut dnsmasq = tool("reaching", "dnsmasq");
    dnsmasq.args("-d -C /dev/null --no-resolv --no-hosts -z -a 127.0.0.1 -p 8600 --local=/test/".split(' '));
    // So many addresses do not fit in a datagram.
    dnsmasq.args((1..=60).map(|last| format!("--host-record=many.test,127.0.1.{last}")));
    let _dns = listening(dnsmasq.arg("--host-record=app.test,192.0.2.1"), "127.0.0.1:8600");
    let call = |words: &str| Shell::new().run(&format!("allcall call {words} x.S/Echo --raw --plaintext"));

    call("dns://127.0.0.1:8600/app.test:9000").exits(0);
    assert_eq!(server.tally().authority.as_deref(), Some("app.test:9000"));
    assert_eq!(call("dns://127.0.0.1:8600/many.test:9000 --each-ip").exits(1).rows().len(), 60);
    unreached(call("dns://127.0.0.1:8600/none.test:9000"), "the DNS server 127.0.0.1:8600: no such name");
    unreached(call("dns://127.0.0.1/app.test:9000"), "the DNS server 127.0.0.1:53: Connection refused");
    unreached(call("'[fe80::1%none0]:9000'"), "there is no interface `none0`");
}

#[test]
fn a_link_local_address_is_reached_on_its_interface() {
    if !is_isolated() {
        return;
    }
    assert!(tool("reaching", "ip").args("address add fe80::1/64 dev lo nodad".split(' ')).status().unwrap().success());
    let server = Echo::start_on(["[fe80::1%1]:9000"], Behaviour::default());
    Shell::new().run("allcall call '[fe80::1%lo]:9000,http://[fe80::1%25lo]:9000' x.S/Echo --raw --plaintext").exits(0);
    assert_eq!(server.tally().authority.as_deref(), Some("[fe80::1]:9000"));
}

#[test]
fn the_server_sees_the_authority_in_plaintext_and_under_tls() {
    let files = Certificates::generate();
    for (is_tls, flags, authority) in [
        (false, "--authority orders.example.test", "orders.example.test"),
        (false, "--authority orders.example.test:8443 --protocol grpc-tonic", "orders.example.test:8443"),
        (false, "--plaintext --servername orders.example.test", "orders.example.test"),
        (true, "--authority server.test:443", "server.test:443"),
        (true, "--servername server.test", "server.test"),
        (true, "--servername server.test --authority orders.example.test", "orders.example.test"),
    ] {
        let tls = is_tls.then(|| echo::tls(&files.path("server.pem"), &files.path("server.key")));
        // The certificate does not list this IP.
        let server = Echo::start_on(["127.0.0.2:0"], Behaviour { tls, ..Behaviour::default() });
        let trust = if is_tls { format!("--cacert {}", files.path("ca.pem").display()) } else { String::new() };
        Shell::new().run(&format!("allcall call {} x.S/Echo --raw {trust} {flags}", server.address())).exits(0);
        assert_eq!(server.tally().authority.as_deref(), Some(authority), "{flags}");
    }
    for flags in
        ["--authority 'a b'", "--authority me:hunter2@a", "--authority ''", "-H ':authority: a'", "-H 'Host: a'"]
    {
        let refused =
            Shell::new().run(&format!("allcall call localhost:1 x.S/Echo --raw {flags}")).refuses("authority");
        assert!(!refused.stderr.contains("hunter2"));
    }
}

#[test]
fn traefik_routes_by_the_authority_when_it_is_reached_by_ip() {
    let (backends, address) = ([Echo::healthy(), Echo::healthy()], dead_address());
    let shell = Shell::new().with("T", &address);
    let [orders, users] = backends.each_ref().map(|backend| backend.address());
    let routes = format!(
        "http:
  routers:
    orders: {{rule: 'Host(`orders.example.test`)', middlewares: [web], service: orders}}
    users: {{rule: 'Host(`users.example.test`)', middlewares: [web], service: users}}
  middlewares: {{web: {{grpcWeb: {{allowOrigins: ['*']}}}}}}
  services:
    orders: {{loadBalancer: {{servers: [{{url: 'h2c://{orders}'}}]}}}}
    users: {{loadBalancer: {{servers: [{{url: 'h2c://{users}'}}]}}}}
"
    );
    shell.write("routes.yml", routes);
    let mut traefik = tool("servers", "traefik");
    traefik.args(["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false"]);
    traefik.arg(format!("--entryPoints.web.address={address}")).arg("--providers.file.filename=routes.yml");
    let mut traefik = listening(traefik.current_dir(shell.path("")), &address);
    traefik.wait_until(|_| shell.run("allcall call $T x.S/Echo --raw --authority users.example.test").code == 0);

    for protocol in ["grpc", "grpc-tonic", "grpc-web"] {
        for (name, backend) in ["orders", "users"].into_iter().zip(&backends) {
            let (before, flags) =
                (backend.tally().started, format!("--protocol {protocol} --authority {name}.example.test"));
            shell.run(&format!("allcall call $T x.S/Echo --raw {flags}")).exits(0);
            assert_eq!(backend.tally().started, before + 1, "{flags}");
        }
    }
    let rows = shell.run("allcall call $T x.S/Echo --raw").exits(1).rows();
    assert!(rows[0]["message"].as_str().unwrap().contains("HTTP 404"), "{rows:?}");
}
