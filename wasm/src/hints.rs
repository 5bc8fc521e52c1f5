//! The names that hints have in the package. `ts/hints.ts` words each of them.

use allcall_core::{Hint, Status};

const NAMES: &[(Hint, &str)] = &[
    (Hint::RetriesThrottled, "retriesThrottled"),
    (Hint::UsePlaintext, "usePlaintext"),
    (Hint::UseTls, "useTls"),
    (Hint::UsePlainGrpc, "usePlainGrpc"),
    (Hint::CheckRoute, "checkRoute"),
    (Hint::ChooseProtocol, "chooseProtocol"),
    (Hint::GiveSchema, "giveSchema"),
    (Hint::GiveImport, "giveImport"),
    (Hint::BytesAsText, "bytesAsText"),
    (Hint::ChooseDecimalMark, "chooseDecimalMark"),
    (Hint::UseDecimalComma, "useDecimalComma"),
    (Hint::ChooseDateOrder, "chooseDateOrder"),
    (Hint::GiveUtcOffset, "giveUtcOffset"),
    (Hint::IgnoreUnknownColumns, "ignoreUnknownColumns"),
    (Hint::SendEmptyRequests, "sendEmptyRequests"),
    (Hint::GiveEncoding, "giveEncoding"),
    (Hint::UseUtf16, "useUtf16"),
    (Hint::ReadAsTable, "readAsTable"),
    (Hint::ReadAsRequests, "readAsRequests"),
    (Hint::QuotesAsText, "quotesAsText"),
    (Hint::SendAllRows, "sendAllRows"),
    (Hint::CrossOrSpread, "crossOrSpread"),
    (Hint::FollowPages, "followPages"),
    (Hint::GiveNextPage, "giveNextPage"),
    (Hint::RowForEach, "rowForEach"),
];

/// The name of a status's hint.
pub(crate) fn name_of(status: &Status) -> &'static str {
    name(status.hint())
}

/// A hint's name. It is empty if there is no hint, or none that the package has a remedy for.
pub(crate) fn name(hint: Option<Hint>) -> &'static str {
    match hint {
        Some(hint) if cfg!(feature = "full") => {
            NAMES.iter().find(|(known, _)| *known == hint).map_or("", |named| named.1)
        }
        // The small entry can meet only these, and so leaves the table out.
        Some(Hint::RetriesThrottled) => "retriesThrottled",
        Some(Hint::UsePlainGrpc) => "usePlainGrpc",
        Some(Hint::CheckRoute) => "checkRoute",
        Some(Hint::ChooseProtocol) => "chooseProtocol",
        _ => "",
    }
}

/// The hint of this name.
pub(crate) fn named(name: &str) -> Option<Hint> {
    NAMES.iter().find(|(_, known)| *known == name).map(|named| named.0)
}
