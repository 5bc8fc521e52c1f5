//! `--paginate` and `--next`.

use super::{Fleet, csv_column};
use crate::shell::{column, numbers, rows};

#[test]
fn pages_are_rows_and_each_is_retried_by_itself() {
    let fleet = Fleet::start("1");
    let shell = fleet.shell();
    let run = |flags: &str| shell.run(&format!("allcall call $M0 Admin/List {flags}"));
    let pages = run(r#"--paginate -d '{"flakyToken": "3"}' --retries 1 --select '.items | length'"#).exits(0);
    assert_eq!(
        [column(&pages.rows(), "/seq"), column(&pages.rows(), "/response")],
        [["0", "1", "2", "-"], ["3", "3", "1", "-"]]
    );
    assert_eq!(["page 0 of", "page 3 of", "page 6 of"].map(|page| fleet.logged(page).len()), [1, 2, 1]);
    assert_eq!(pages.stderr, "");
    assert!(run("").exits(0).stderr.contains("--paginate"));

    let next = r#"--next 'select(.nextPageToken != "") | {pageToken: .nextPageToken}'"#;
    for follow in ["--paginate", next] {
        let items = run(&format!("{follow} --each '.items[]'")).exits(0).rows();
        assert_eq!((column(&items[..7], "/seq"), &items[7]["code"]), (numbers(7), &0.into()));
        assert_eq!(
            run(&format!("{follow} --each '.items[].id' --max-messages 4 --format responses")).stdout,
            "0\n1\n2\n3\n"
        );
        let circling = run(&format!(r#"{follow} -d '{{"circles": true}}'"#)).exits(1).rows();
        assert!(circling[2]["message"].as_str().unwrap().contains("repeats"), "{circling:?}");
    }
    let misfit = run("--next '{token: .nextPageToken}'").exits(1).rows();
    assert_eq!([column(&misfit, "/status"), column(&misfit, "/response/nextPageToken")], [["INVALID_ARGUMENT"], ["3"]]);
    shell.run("allcall call $M0 Admin/Status --paginate").refuses("--next");
}

#[test]
fn a_resumed_call_starts_again_at_its_first_page_and_no_item_is_written_twice() {
    let fleet = Fleet::start("2");
    let shell = fleet.shell();
    for (file, token) in [("out.jsonl", 3), ("out.csv", 6)] {
        shell.write("in", format!("{{}}\n{{\"flakyToken\": \"{token}\"}}\n"));
        let list =
            format!("allcall call @hosts.txt Admin/List --requests in --paginate --each '.items[]' -o {file} --resume");
        shell.run(&list).exits(1);
        shell.run(&list).exits(0);
    }
    let of_one_call = (0..7).map(|id| format!("item {id}"));
    let names = |end: &str| [0, 1].map(|_| Vec::from_iter(of_one_call.clone().chain([end.to_owned()]))).concat();
    assert_eq!(column(&rows(&shell.read("out.jsonl")), "/response/name"), names("-"));
    assert_eq!(csv_column(&shell.read("out.csv"), "response.name"), names(""));
    assert_eq!(fleet.logged("page 0 of"), [0, 0, 1, 1, 1, 1]);
}
