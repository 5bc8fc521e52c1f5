// Clients that speak plain gRPC. Both entries use the same WebAssembly for it.
import { createSecureContext, type SecureContextOptions } from "node:tls";
import { type Client, clientOf, settingsOf } from "../client.js";
import { bytesCodec } from "../codec.js";
import { withDescriptors } from "../descriptors.js";
import { type Client as FullClient, fullClientOf } from "../full/client.js";
import * as full from "../full/options.js";
import init, * as binding from "../glue/node.js";
import { loader } from "../load.js";
import * as small from "../options.js";
import { invalid } from "../status.js";
import { describe } from "./connection.js";
import { Pool } from "./pool.js";
import { withRequestStreams } from "./requests.js";

// Bundlers find the file by this exact form.
const load = loader(init, () => new URL("../node.wasm", import.meta.url));

const PEM: small.Rule = [
  "PEM, as a string or bytes",
  (value: unknown) => [value].flat().every((one) => typeof one === "string" || ArrayBuffer.isView(one)),
];

const TLS: small.Rules<small.TlsOptions> = {
  ca: PEM,
  cert: PEM,
  key: PEM,
  pfx: ["bytes", ArrayBuffer.isView],
  passphrase: full.TEXT,
  servername: full.TEXT,
  rejectUnauthorized: small.FLAG,
};

const ONLY_FOR_FETCH: small.Rule = ['left out with protocol: "grpc"', () => false];

const GRPC_OPTIONS: Record<string, small.Rule> = {
  protocol: full.TEXT,
  tls: ["a boolean or an object", (value: unknown) => typeof value === "boolean" || small.isRecord(value)],
  authority: [
    "a host, with a port if need be",
    (value: unknown) => typeof value === "string" && /^[!-~]+$/.test(value),
  ],
  fetch: ONLY_FOR_FETCH,
  credentials: ONLY_FOR_FETCH,
  perOrigin: ONLY_FOR_FETCH,
};

export async function smallClient(options: small.ClientOptions): Promise<Client> {
  const defaults = small.checked(options, { ...small.CLIENT_OPTIONS, ...GRPC_OPTIONS });
  return clientOf(await connect(defaults), defaults, small.BATCH_OPTIONS, (settings) =>
    withRequestStreams(withDescriptors(bytesCodec(settings), settings)),
  );
}

export async function fullClient(options: full.ClientOptions): Promise<FullClient> {
  const defaults = small.checked(options, { ...full.CLIENT_OPTIONS, ...GRPC_OPTIONS });
  return fullClientOf(binding, await connect(defaults), defaults, withRequestStreams);
}

async function connect(defaults: full.ClientOptions) {
  const { tls, authority } = defaults;
  const { servername, rejectUnauthorized, ...files } = typeof tls === "object" ? small.checked(tls, TLS) : {};
  const secure = {
    ...(typeof tls === "object" && { secureContext: contextOf(files) }),
    ...(servername !== undefined && { servername }),
    ...(rejectUnauthorized !== undefined && { rejectUnauthorized }),
  };
  await load(defaults.wasm);
  const pool = new Pool({ secure, authority: authority ?? servername, backoffMs: binding.connectionBackoffMs });
  return new binding.Connections({ ...settingsOf(defaults), pool, usesTls: tls === undefined ? tls : tls !== false });
}

function contextOf(files: small.TlsOptions) {
  if ((files.cert === undefined) !== (files.key === undefined))
    throw invalid("`tls` needs both `cert` and `key`, or neither");
  try {
    return createSecureContext(files as SecureContextOptions);
  } catch (thrown) {
    throw invalid(`cannot use \`tls\`: ${describe(thrown)}`);
  }
}
