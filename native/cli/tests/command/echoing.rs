//! The echo server, which counts how often it has seen each `id`, for tests of what a resumed run sends.

use crate::shell::Shell;
use allcall_tests::echo::Echo;
use allcall_tests::servers::fixture;

/// A shell in which `$A` is the server, `$SAY` is its method with the schema, and `$CALL` calls that.
pub(crate) fn shell(server: &Echo) -> Shell {
    let shell = Shell::new();
    shell.write("echo.proto", std::fs::read(fixture("released/inputs/echo.proto")).unwrap());
    let (address, say) = (server.address().as_str(), "echo.Echo/Say --proto echo.proto");
    shell.with("A", address).with("SAY", say).with("CALL", format!("allcall call {address} {say}"))
}

/// How often the server has seen each id, from 1 to `N`.
pub(crate) fn runs<const N: usize>(server: &Echo) -> [u8; N] {
    let tally = server.tally();
    std::array::from_fn(|id| tally.runs(id as u64 + 1))
}

/// Asserts that resuming `file` is refused for `cause` and leaves it as it was. Returns the message.
#[track_caller]
pub(crate) fn is_refused(shell: &Shell, command: &str, file: &str, cause: &str) -> String {
    let before = shell.read(file);
    let ran = shell.run(&format!("{command} -o {file} --resume")).refuses(cause);
    assert_eq!(shell.read(file), before);
    ran.stderr
}
