//! What might mend an error, in a form that each front end can word in its own terms.

/// The likely remedy for a [`Status`](crate::Status), from [`Status::hint`](crate::Status::hint).
///
/// A status's message says what happened, and names no flag or option. The command words a hint with its flags, and
/// the npm package with its options. Each variant here names the setting of the Rust API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    // Reaching a server.
    /// The server seems not to use TLS: `ClientBuilder::tls(false)`, or an `http://` address.
    UsePlaintext,
    /// The server seems to expect TLS: `ClientBuilder::tls(true)`, or an `https://` address.
    UseTls,
    /// The server did not answer in HTTP/1.1, as one that has no gRPC-Web does not: `ClientBuilder::protocol("grpc")`.
    UsePlainGrpc,
    /// The server does not speak HTTP/2, and may speak gRPC-Web or Connect: `ClientBuilder::protocol`.
    UseGrpcWeb,
    /// The server does not speak plain HTTP/1.1: `ClientBuilder::tls(true)`, or `ClientBuilder::protocol("grpc")`.
    UseTlsOrGrpc,
    /// A dial ran out of time: `ClientBuilder::connect_timeout`.
    RaiseConnectTimeout,
    /// The server seems to require a client certificate: `ClientBuilder::identity_files`.
    GiveIdentity,
    /// The server seems to refuse the client certificate of `ClientBuilder::identity_files`.
    CheckIdentity,
    /// No trusted authority vouches for the server's certificate: `ClientBuilder::ca_file`.
    GiveCaCertificate,
    /// The server's certificate is for other names: `ClientBuilder::server_name`.
    GiveServerName,
    /// The name to look for in certificates is malformed: `ClientBuilder::server_name`.
    CheckServerName,
    /// The server's certificate cannot be used. Until it is replaced: `ClientBuilder::insecure`.
    ReplaceCertificate,
    /// A key or a PKCS #12 file is encrypted: `ClientBuilder::passphrase`.
    GivePassphrase,
    /// A proxy that an environment variable names has failed: `ClientBuilder::proxy("none")`.
    BypassProxy,
    /// An HTTP server or proxy knows no such path. It may route by `ClientBuilder::authority`, or want a prefix in the address.
    CheckRoute,
    /// An HTTP server answered, but not in the protocol in use: `ClientBuilder::protocol`.
    ChooseProtocol,

    // Policies.
    /// The call had retries left, but too many calls to its address have failed: `Options::retry_throttle(false)`.
    RetriesThrottled,

    // Schemas.
    /// No server gives its schema by reflection: `Schema::from_descriptor_set`.
    GiveSchema,
    /// A type is in a file that the schema imports and does not have: `Schema::add_descriptor_set`.
    GiveImport,
    /// A `bytes` field is not base64, and may be meant as text: `BytesAs::Text`.
    BytesAsText,

    // Graphs.
    /// An input of an op needs the dtype of this name: `Builder::op` with `Cast`.
    CastTo(&'static str),

    // Reading rows.
    /// A number could have either decimal mark: `CellOptions::decimal_mark`.
    ChooseDecimalMark,
    /// A number seems to have a decimal comma: `DecimalMark::Comma`.
    UseDecimalComma,
    /// A date could have its day or its month first: `CellOptions::date_order`.
    ChooseDateOrder,
    /// A time names no zone: `CellOptions::utc_offset`.
    GiveUtcOffset,
    /// A column names no field: `ReadOptions::ignore_unknown_columns`.
    IgnoreUnknownColumns,
    /// No column names a field. If empty requests are meant: `ReadOptions::ignore_unknown_columns` with
    /// `JobOptions::request`.
    SendEmptyRequests,
    /// No column names a field, and the requests may have to be made from them: `JobOptions::map`.
    MapColumns,
    /// The text is not in the encoding that it was read in: `ReadOptions::encoding`.
    GiveEncoding,
    /// The text has zero bytes, as UTF-16 does: `ReadOptions::encoding`.
    UseUtf16,
    /// What was read as JSON may be a table: `InputFormat::Csv`.
    ReadAsTable,
    /// A file is not of the format that its name or the options say: `tables::Input::format`.
    GiveInputFormat,
    /// A file is of a type that cannot be read as rows.
    ConvertFile,
    /// A workbook has several sheets: `tables::Input::sheet`.
    ChooseSheet,
    /// What was read as calls may be bare requests: `Layout::Requests`.
    ReadAsRequests,
    /// The job is raw, and a request is not given as base64: `JobOptions::raw`.
    RawRequests,
    /// A quote may be a part of its cell's text: `ReadOptions::quotes(false)`.
    QuotesAsText,
    /// A row was taken for something other than data: `ReadOptions::all_rows`.
    SendAllRows,
    /// There are several addresses and another number of requests: `Pairing::Cross` or `Pairing::Spread`.
    CrossOrSpread,
    /// A method streams its requests, and each call sends one: `Job::start_stream`.
    SendOneStream,

    // Replies.
    /// A reply has a page token: `JobOptions::paginate`.
    FollowPages,
    /// The pages of a method cannot be followed by the usual tokens: `JobOptions::next`.
    GiveNextPage,
    /// A selection has several results: `JobOptions::each`.
    RowForEach,
    /// The type of the responses is not known before they come: `JobOptions::arrow_responses` with a type.
    ResponseType,
}

/// `message`, followed by a front end's wording of its hint. A remedy in parentheses needs no semicolon before it.
pub fn with_remedy(message: &str, remedy: Option<&str>) -> String {
    match remedy {
        Some(remedy) if remedy.starts_with('(') => format!("{message} {remedy}"),
        Some(remedy) => format!("{message}; {remedy}"),
        None => message.to_owned(),
    }
}
