//! Methods that stream their requests, on SeaweedFS and etcd.

use crate::shell::{Shell, column, wait_until};
use allcall_tests::servers::{Etcd, Process, dead_address, tool};
use serde_json::json;
use std::net::TcpStream;
#[cfg(target_os = "linux")]
use {
    crate::shell::rows,
    base64::{Engine, engine::general_purpose::STANDARD},
    serde_json::Value,
};

/// The messages that write `data` as the file with this extension.
#[cfg(target_os = "linux")]
fn upload(extension: &str, data: &[u8]) -> Vec<Value> {
    let info = json!({"info": {"volumeId": 1, "ext": extension, "isEcVolume": true, "fileSize": data.len()}});
    [info].into_iter().chain(data.chunks(100_000).map(|chunk| json!({"fileContent": STANDARD.encode(chunk)}))).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_uploaded_as_a_stream_reads_back_the_same() {
    let shell = Shell::new().with_tool("WEED", "seaweedfs", "weed");
    let mut random = fastrand::Rng::with_seed(1);
    let large: Vec<u8> = (0..6_000_000).map(|_| random.u8(..)).collect();
    // From a file that is held whole, from one that is not, from a pipe, and over tonic.
    let files =
        [(".ec00", &large[..250_000]), (".ec01", &large), (".ec02", &large[..250_000]), (".ec03", &large[..250_000])];
    for (extension, data) in files {
        shell.write_lines(&format!("in{extension}"), upload(extension, data));
    }
    // The server takes fixed ports, so it runs in a network of its own.
    let script = r#"
        mkdir data; "$WEED" server -master.telemetry=false -ip 127.0.0.1 -master.peers none -dir data -volume.max 1 &> log &
        server=$!
        trap 'kill -9 $server' EXIT
        call() { allcall call 127.0.0.1:18080 "volume_server_pb.VolumeServer/$1" "${@:2}"; }
        call Ping --wait-for-ready --timeout 80s > /dev/null
        call ReceiveFile -d @in.ec00
        call ReceiveFile -d @in.ec01
        cat in.ec02 | call ReceiveFile -d @-
        call ReceiveFile -d @in.ec03 --protocol grpc-tonic
        for extension in .ec0{0..3}; do
          call CopyFile -d '{"volumeId": 1, "isEcVolume": true, "stopOffset": 1e9, "ext": "'$extension'"}' > out$extension
        done
        call ReceiveFile --requests <(head -2 in.ec00 | sed s/ec00/ec09/) > /dev/null 2> warning"#;
    shell.write("run", script);
    let written = shell.run("$ISOLATED bash run").rows();
    assert_eq!(
        column(&written, "/response/bytesWritten"),
        files.map(|(_, data)| data.len().to_string()),
        "{written:?}"
    );
    for (extension, data) in files {
        let chunks = rows(&shell.read(&format!("out{extension}")));
        let chunks = chunks.iter().filter_map(|row| row["response"]["fileContent"].as_str());
        assert!(chunks.flat_map(|chunk| STANDARD.decode(chunk).unwrap()).eq(data.iter().copied()), "{extension}");
    }
    assert!(shell.read("warning").contains("to send them as one stream, give -d @FILE"), "{}", shell.read("warning"));
}

fn on_etcd(etcd: &Etcd) -> Shell {
    Shell::new()
        .with("A", &etcd.address)
        .with("ALLCALL_PROTO", allcall_tests::servers::fixture("etcd/etcd.proto"))
        .with("ALLCALL_BYTES", "text")
}

#[test]
fn a_conversation_on_stdin_keeps_a_lease_alive_past_its_time() {
    let etcd = Etcd::start();
    let shell = on_etcd(&etcd);
    let mut renewing = shell.start("allcall call $A etcdserverpb.Lease/LeaseKeepAlive -d @-");
    // Lease 8 is as long and younger, and nobody renews it.
    let grants = r#"allcall call $A etcdserverpb.Lease/LeaseGrant -c 1 -d '{"ID": 7, "TTL": 5}' -d '{"ID": 8, "TTL": 5}' &&
        allcall call $A etcdserverpb.KV/Put -d '{"key": "kept", "lease": 7}' -d '{"key": "lost", "lease": 8}'"#;
    shell.run(grants).exits(0);
    let keys = || {
        let found =
            shell.run(r#"allcall call $A etcdserverpb.KV/Range -d '{"key": "a", "rangeEnd": "z"}'"#).exits(0).rows();
        column(found[0]["response"]["kvs"].as_array().unwrap(), "/key")
    };
    let mut seq = 0;
    wait_until("the other lease to end", || {
        renewing.send("{\"ID\": 7}\n");
        let row = renewing.row();
        assert_eq!((&row["seq"], &row["response"]["TTL"]), (&json!(seq), &json!("5")));
        seq += 1;
        keys() == ["kept"]
    });
    renewing.close_stdin();
    assert_eq!(column(&renewing.finish().exits(0).rows(), "/status"), ["OK"]);
}

#[test]
fn a_watch_through_etcds_proxy_lasts_if_it_is_kept_open() {
    let (etcd, address, folder) = (Etcd::start(), dead_address(), tempfile::tempdir().unwrap());
    let mut command = tool("servers", "etcd");
    command.args([
        "grpc-proxy",
        "start",
        "--endpoints",
        &etcd.address,
        "--listen-addr",
        &address,
        "--advertise-client-url",
        &address,
    ]);
    let mut proxy = Process::start(command.current_dir(folder.path()));
    proxy.wait_until(|_| TcpStream::connect(&address).is_ok());
    let shell = on_etcd(&etcd).with("P", &address);

    let watch = r#"allcall call $P etcdserverpb.Watch/Watch -d '{"createRequest": {"key": "k"}}'"#;
    assert_eq!(shell.run(watch).exits(1).rows().last().unwrap()["message"], "context canceled");
    let watching = shell.start(&format!("{watch} --keep-open"));
    assert_eq!(watching.row()["response"]["created"], true);
    shell.run(r#"allcall call $A etcdserverpb.KV/Put -d '{"key": "k", "value": "v"}'"#).exits(0);
    assert_eq!(watching.row()["response"]["events"][0]["kv"]["value"], "v");
}

#[test]
fn a_stream_that_cannot_be_sent_whole_is_not_closed() {
    let etcd = Etcd::start();
    let shell = on_etcd(&etcd);
    let renew = "allcall call $A,$A etcdserverpb.Lease/LeaseKeepAlive";
    shell.write("in", "{\"ID\": 1}\n{\"id\": 2}\n");
    shell.run(&format!("{renew} -d @in")).refuses("in, line 2: ");
    let mut piped = shell.run(&format!("cat in | {renew} -d @-")).exits(2).rows();
    piped.retain(|row| row.get("seq").is_none());
    assert_eq!(column(&piped, "/status"), ["INVALID_ARGUMENT"; 2]);

    let refused = shell.run(&format!("{renew} -d '{{}} {{}}' --protocol grpc-web")).exits(1).rows();
    assert_eq!([column(&refused, "/status"), column(&refused, "/sent")], [["UNIMPLEMENTED"; 2], ["false"; 2]]);
    shell.run("allcall call $A etcdserverpb.KV/Put -d @in").refuses("holds more than one request");
}

#[test]
fn a_stream_into_a_result_file_is_not_sent_again() {
    let etcd = Etcd::start();
    let shell = on_etcd(&etcd);
    for (file, messages, lines) in [("one", "{}", 2), ("two", "{} {}", 3)] {
        let renew = format!("echo '{messages}' | allcall call $A etcdserverpb.Lease/LeaseKeepAlive -d @- -o {file}");
        shell.run(&renew).exits(0);
        let whole = shell.read(file);
        shell.run(&format!("{renew} --resume")).exits(0);
        assert_eq!((shell.read(file), whole.lines().count()), (whole.clone(), lines));
    }
}
