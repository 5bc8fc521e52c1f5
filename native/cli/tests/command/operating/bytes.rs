//! `--format bytes`.

use super::Fleet;
use crate::shell::Shell;

const DUMP: &str = r#"Admin/Dump -d '{"chunks": 2}' --select .data --format bytes"#;

fn content(shell: &Shell, file: &str) -> Option<Vec<u8>> {
    std::fs::read(shell.path(file)).ok()
}

/// What these members send, one after another.
fn dumps(members: &[u8]) -> Option<Vec<u8>> {
    Some(members.iter().flat_map(|&member| [0xff, member, 0, 0xff, member, 1]).collect())
}

#[test]
fn streams_do_not_mix_and_one_output_never_succeeds_with_the_bytes_of_a_failure() {
    let fleet = Fleet::start("3 --broken 1");
    let shell = fleet.shell();
    for shown_as in ["base64", "text", "hex"] {
        shell.run(&format!("allcall call $M0,$M2 {DUMP} --bytes {shown_as} > out")).exits(0);
        assert_eq!(content(&shell, "out"), dumps(&[0, 2]));
    }
    let failed = shell.run(&format!("allcall call @hosts.txt {DUMP} -o all")).exits(1);
    assert!(failed.stderr.contains("DATA_LOSS") && content(&shell, "all").is_none(), "{failed:?}");
    shell.run(&format!("allcall call @hosts.txt {DUMP} -o all --quorum 2")).exits(0);
    assert_eq!(content(&shell, "all"), dumps(&[0, 2]));
    shell.run(&format!("allcall call @hosts.txt {DUMP} --quorum 2")).refuses("--output");
    shell.run("allcall call $M0 Admin/Dump --format bytes").refuses("--select");
}

#[test]
fn each_call_has_a_file_which_appears_only_if_it_succeeded() {
    let fleet = Fleet::start("3 --broken 1");
    let shell = fleet.shell();
    let run = |flags: &str| shell.run(&format!("allcall call @hosts.txt {DUMP} {flags}"));
    let files =
        || fleet.addresses.iter().map(|address| content(&shell, &format!("d/{address}.db"))).collect::<Vec<_>>();
    for pattern in ["{address}", "{index}"] {
        run(&format!("-o 'd/{pattern}.db'")).refuses("No such file");
    }
    shell.run("mkdir d").exits(0);
    run("-o 'd/{address}.db' --exclude $M2").exits(1);
    assert_eq!(files(), [dumps(&[0]), None, None]);
    run("-o 'd/{address}.db'").refuses("--overwrite");
    run("-o 'd/{address}.db' --exclude $M0,$M1").exits(0);
    assert_eq!(files(), [dumps(&[0]), None, dumps(&[2])]);

    // A call that fails leaves the file of an earlier run as it is.
    shell.write(&format!("d/{}.db", fleet.addresses[1]), "earlier");
    run("-o 'd/{address}.db' --overwrite").exits(1);
    assert_eq!(files(), [dumps(&[0]), Some(b"earlier".to_vec()), dumps(&[2])]);
    assert_eq!(shell.run("ls -A d").stdout.lines().count(), 3);

    run("-o 'shard-{address}' --shard 0/3").exits(0);
    run("-o 'shard-{address}' --shard 2/3").exits(0);
    run("-o 'call-{index}'").exits(1);
    assert_eq!(content(&shell, "call-2"), dumps(&[2]));
    run("-o 'call-{index}'").refuses("--overwrite");
    let slip = shell.run("allcall call $M0 Admin/Status -o '{address}.bin'").exits(0);
    assert!(slip.stderr.contains("--format bytes"), "{slip:?}");
}
