//! Flags, variables and usage errors.

use crate::scripted::{Scripted, responses};
use crate::shell::{Shell, column};

#[test]
fn flags_stand_anywhere_and_methods_have_three_spellings() {
    let server = Scripted::start();
    let shell = server.shell(["message hi\nok"]);
    for command in [
        "allcall --raw --requests in call $A t.S/M",
        "allcall call --max-reply-size 1 --raw --max-reply-size 1kB --requests=in $A --raw /t.S/M",
        "allcall --timeout 48h call http://$A t.S.M --requests in --raw --max-reply-size 4MiB",
        "allcall -c 1 call $A --method t.S/M --raw --requests - < in",
        "cp in call; allcall --requests call call $A t.S/M --raw",
    ] {
        let rows = shell.run(command).exits(0).rows();
        assert_eq!(
            (responses(&rows), column(&rows, "/method")),
            (vec!["hi".into()], vec!["t.S/M".into()]),
            "{command}"
        );
    }
}

#[test]
fn variables_stand_in_for_flags_and_the_command_line_wins() {
    let server = Scripted::start();
    let shell = server.shell(["echo-headers\nok"]).with("ALLCALL_RAW", "true").with("ALLCALL_HEADER", "a: 1\nb: 2");
    let headers =
        responses(&shell.run("ALLCALL_TIMEOUT= ALLCALL_TLS=0 allcall call $A t.S/M --requests in").exits(0).rows());
    assert!(headers[0].contains("a: 1") && headers[0].contains("b: 2"), "{headers:?}");

    shell.run("ALLCALL_MAX_REPLY_SIZE=1 $CALL --requests in").exits(1);
    shell.run("ALLCALL_MAX_REPLY_SIZE=1 $CALL --requests in --max-reply-size 1MiB").exits(0);
    shell.run("ALLCALL_TLS=1 $CALL --requests in").exits(1);
    shell.run("ALLCALL_TLS=1 $CALL --requests in --plaintext").exits(0);
    shell
        .run("ALLCALL_TLS=1 ALLCALL_PLAINTEXT=1 $CALL")
        .refuses("ALLCALL_PLAINTEXT and ALLCALL_TLS cannot both be set");
}

#[test]
fn a_bad_variable_is_named_and_a_secret_is_not_shown() {
    let shell = Shell::new();
    let names = "TIMEOUT CONCURRENCY MAX_REPLY_SIZE GZIP FORMAT RETRIES RETRY_ON RATE SHARD BYTES PROTOCOL CACERT";
    for name in names.split(' ') {
        shell.run(&format!("ALLCALL_{name}=junk allcall call localhost:1 t.S/M")).refuses(&format!("ALLCALL_{name}: "));
    }
    shell.write("headers", "# token\nauthorization Bearer s3cret\n");
    for (command, cause) in [
        ("ALLCALL_HEADER='Bearer s3cret' allcall call localhost:1 t.S/M", "ALLCALL_HEADER: write a header as"),
        ("ALLCALL_KEY='-----BEGIN s3cret' allcall call localhost:1 t.S/M", "ALLCALL_KEY: cannot open"),
        ("allcall call localhost:1 t.S/M -H 'authorization: s3cret é'", "printable ASCII"),
        ("allcall call localhost:1 t.S/M --header-file headers", "headers, line 2"),
        ("allcall call https://me:s3cret@localhost:1 t.S/M", "password"),
    ] {
        assert!(!shell.run(command).refuses(cause).stderr.contains("s3cret"), "{command}");
    }
}

#[test]
fn usage_errors_say_what_to_write() {
    let shell = Shell::new();
    shell.write("file.json", "{}");
    for (arguments, cause) in [
        ("call -plaintext localhost:1 t.S/M", "write --plaintext, not -plaintext"),
        ("-max-time 3 call localhost:1 t.S/M", "use --timeout"),
        ("call localhost:1 t.S/M -d version=1.5", "write -d '{\"version\": "),
        ("call localhost:1 t.S/M -o json", "give --format"),
        ("call", "give ADDRESSES and a METHOD"),
        ("call localhost:1", "the method is missing"),
        ("call t.S/M --calls file.json", "write --method t.S/M"),
        ("call localhost:1 Method", "package.Service/Method"),
        ("call localhost:1,localhost:99999 t.S/M", "a port is a number"),
        ("call localhost:1 t.S/M -d file.json", "write -d @file.json"),
        ("call localhost:1 t.S/M -d '{key: 1}'", "broken JSON"),
        ("call localhost:1 t.S/M -d @ <<< '{} {}'", "--requests - for stdin"),
        ("call localhost:1 t.S/M --requests missing.jsonl", "cannot read missing.jsonl"),
        ("call localhost:1 t.S/M --output a --output b", "multiple times"),
        ("call localhost:1 t.S/M --timeout 5", "a number and a unit"),
        ("call localhost:1 t.S/M --concurrency 0", "at least 1"),
        ("call localhost:1 t.S/M --shard 4/4", "from 0 to N-1"),
        ("call localhost:1 t.S/M --protocol smoke", "grpc"),
        ("call localhost:1 t.S/M --resume", "needs --output"),
        ("call localhost:1 t.S/M --retrys 1", "--retries"),
        ("call localhost:1 etcdserverpb.KV/Rnage --proto $ETCD", "Range"),
    ] {
        shell.run(&format!("allcall {arguments}")).refuses(cause);
    }
}

#[test]
fn a_failure_names_the_variables_that_set_flags() {
    let ran = Shell::new()
        .run("ALLCALL_RESUME=1 ALLCALL_HEADER='a: s3cret' allcall call localhost:1 t.S/M")
        .refuses("--resume needs");
    assert!(ran.stderr.ends_with("note: flags were also set by ALLCALL_RESUME, ALLCALL_HEADER\n"), "{ran:?}");
}

#[test]
fn an_address_that_is_given_twice_is_told() {
    let server = Scripted::start();
    let ran =
        server.shell([""]).run("allcall call \"$A $A\" t.S/M --raw -d $(echo -e 'message a\\nok' | base64)").exits(0);
    assert!(ran.rows().len() == 2 && ran.stderr.contains("is given more than once"), "{ran:?}");
}
