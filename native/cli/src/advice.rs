//! Words the hints on errors with the command's flags.

use allcall::{Hint, Status};

/// A status's message, followed by the remedy that its hint stands for.
pub(crate) fn explained(status: &Status) -> String {
    with_remedy(status.message(), status.hint())
}

pub(crate) fn with_remedy(message: &str, hint: Option<Hint>) -> String {
    allcall_core::support::with_remedy(message, hint.and_then(remedy))
}

fn remedy(hint: Hint) -> Option<&'static str> {
    Some(match hint {
        // Reaching a server.
        Hint::UsePlaintext => "try --plaintext, or an http:// address",
        Hint::UseTls => "try --tls, or an https:// address",
        Hint::UseGrpcWeb => {
            "if it is a gRPC-Web proxy, try --protocol grpc-web, or for a Connect server --protocol connect"
        }
        Hint::UseTlsOrGrpc => "it may expect TLS (--tls), or only speak gRPC (--protocol grpc)",
        Hint::RaiseConnectTimeout => "(--connect-timeout)",
        Hint::GiveIdentity => "give one with --cert and --key",
        Hint::CheckIdentity => "(--cert)",
        Hint::GiveCaCertificate => "give the authority's with --cacert, or skip the check with --insecure",
        Hint::GiveServerName => "give a name that it has with --servername, or skip the check with --insecure",
        Hint::CheckServerName => "(--servername)",
        Hint::ReplaceCertificate => "have it replaced, or skip the check with --insecure",
        Hint::GivePassphrase => "give it with --passphrase @FILE, or in ALLCALL_PASSPHRASE",
        Hint::BypassProxy => "(--proxy none connects directly)",
        Hint::CheckRoute => "check the method and the address; a proxy may route by --authority",
        Hint::ChooseProtocol => "(--protocol grpc, --protocol grpc-web or --protocol connect)",

        // Policies.
        Hint::RetriesThrottled => {
            "(not retried, because most calls to this address fail; --no-retry-throttle goes on retrying)"
        }

        // Schemas.
        Hint::GiveSchema => "give the schema with --proto or --protoset",
        Hint::GiveImport => "name its folder with -I, or add it to a server's reflection with --proto and --reflect",
        Hint::BytesAsText => "or use --bytes text",

        // Reading rows.
        Hint::ChooseDecimalMark => "say which with --decimal-mark point or --decimal-mark comma",
        Hint::UseDecimalComma => "if so, say it with --decimal-mark comma",
        Hint::ChooseDateOrder => "say which with --date-order dmy or --date-order mdy",
        Hint::GiveUtcOffset => "add one, or give it with --utc-offset, as in --utc-offset +00:00",
        Hint::IgnoreUnknownColumns => {
            "(--ignore-unknown-columns passes over it, --keep brings it back, and --map can use it)"
        }
        Hint::SendEmptyRequests => "for empty requests, give --ignore-unknown-columns -d '{}'",
        Hint::MapColumns => "--map makes requests from columns of other names",
        Hint::GiveEncoding => "name its encoding, as in --encoding windows-1252",
        Hint::UseUtf16 => "if it is UTF-16, give --encoding utf-16le",
        Hint::ReadAsTable => "a table needs the extension .csv or --input-format csv",
        Hint::GiveInputFormat => "give it the right extension, or say its format with --input-format",
        Hint::ConvertFile => {
            "rows are read from JSON, CSV, TSV, Parquet, Arrow IPC and xlsx, and text may be in gzip or zstd"
        }
        Hint::ChooseSheet => "(--sheet NAME chooses one)",
        Hint::ReadAsRequests => "a file of bare requests goes with --requests",
        Hint::RawRequests => "that is how --raw takes requests",
        Hint::QuotesAsText => "--no-quotes reads quotes as text",
        Hint::SendAllRows => "(--all-rows sends every row)",
        Hint::CrossOrSpread => "add --cross to send every request to every address, or --spread to send each to one",
        Hint::SendOneStream => "to send them as one stream, give -d @FILE, or -d @- for stdin",

        // Replies.
        Hint::FollowPages => "--paginate fetches them all",
        Hint::GiveNextPage => "--next says how to ask for the next page",
        Hint::RowForEach => "--each makes a row of each, and [ ] round it makes a list",
        _ => return None,
    })
}
