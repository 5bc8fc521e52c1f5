//! `allcall health`: `call`, with the method, the request and the expectation of the standard health check.

use super::CallArgs;
use super::args::common_first;
use crate::exit::Exit;
use allcall::rows::{Expression, json};
use allcall::{Method, Status};

const EXAMPLES: &str = "\
Examples:
  allcall health a:443,b:443,c:443
  allcall health @fleet.txt --service pkg.Orders --only failed
  allcall health db:2379 --poll 1s --timeout 2m

Exit status: 0 all SERVING, 1 some server is not, 2 a usage or input error, 130 interrupted.";

/// The arguments of `call` that the health check settles itself, or has no use for.
const SETTLED: [&str; 15] = [
    "map",
    "batch_rows",
    "batch_bytes",
    "bisect",
    "method",
    "data",
    "raw",
    "stream",
    "stream_requests",
    "keep_open",
    "message_format",
    "each",
    "paginate",
    "next",
    "max_messages",
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args = without_settled)]
pub(crate) struct HealthArgs {
    /// The service to ask about [default: the whole server]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,

    #[command(flatten)]
    call: CallArgs,
}

impl HealthArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let Self { service, mut call } = self;
        if call.method().is_some()
            || !call.input.data.is_empty()
            || call.messages.raw
            || call.messages.message_format.is_some()
        {
            return Err(Status::invalid_argument(
                "health takes no --method, -d, --raw or --message-format; --service names a service",
            ));
        }
        if call.addresses.is_none() && !call.input.has_calls() {
            return Err(Status::invalid_argument("give the ADDRESSES to check; see allcall health --help"));
        }
        if let Some(service) = service {
            if !call.input.requests.is_empty() {
                return Err(Status::invalid_argument(
                    "the rows of --requests name their own services, so leave out --service",
                ));
            }
            call.input.data.push(format!("{{\"service\":{}}}", json::quoted(&service)));
        }
        call.input.method = Some("grpc.health.v1.Health/Check".into());
        call.replies.expect.insert(0, Expression::jq(r#".status == "SERVING""#)?);
        call.run().await
    }
}

fn without_settled(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "method_operand" {
        let refuse =
            |_: &str| Err::<Method, _>("give the addresses as one list, with commas; --service names a service");
        return arg.hide(true).value_name("ADDRESSES").value_parser(refuse);
    }
    if SETTLED.contains(&arg.get_id().as_str()) { arg.hide(true) } else { common_first(arg) }
}
