import { isBytes } from "../codec.js";
import * as base from "../options.js";

/** How messages look as plain objects. */
export interface JsonOptions {
  /** Whether replies spell fields as the `.proto` does, rather than in lowerCamelCase. Requests take both. */
  protoNames?: boolean | undefined;
  /** Whether replies have the fields that hold their default value. Defaults to false. */
  defaultValues?: boolean | undefined;
  /** Whether unknown fields and enum names in a request are skipped, rather than refused. Defaults to false. */
  lenient?: boolean | undefined;
  /** How strings stand for `bytes` fields. Defaults to `base64`. A request may always give a `Uint8Array`. */
  bytes?: "base64" | "text" | "hex" | undefined;
}

/** The options of a client that knows schemas. */
export interface ClientOptions extends Omit<base.ClientOptions, "protocol">, base.FleetPolicies, JsonOptions {
  /** `grpc` is plain gRPC over HTTP/2, which only Node can speak. Defaults to `grpc-web`. */
  protocol?: "grpc-web" | "grpc" | "connect" | undefined;
  /** An encoded `FileDescriptorSet`, as from `protoc --include_imports --descriptor_set_out` or `buf build`. */
  descriptorSet?: Uint8Array | undefined;
  /** Whether servers are asked for the types that are not known. Defaults to true without a `descriptorSet`. */
  reflection?: boolean | undefined;
}

export const JSON_OPTIONS: base.Rules<JsonOptions> = {
  protoNames: base.FLAG,
  defaultValues: base.FLAG,
  lenient: base.FLAG,
  bytes: base.oneOf("base64", "text", "hex"),
};

export const POLICIES: base.Rules<base.Policies> = {
  ...base.POLICIES,
  concurrency: [`${base.COUNT[0]}, or "auto"`, (value: unknown) => value === "auto" || base.COUNT[1](value as never)],
};

export const FLEET_POLICIES: base.Rules<base.FleetPolicies> = {
  pollMs: base.MILLISECONDS,
  waves: [
    'an array of whole numbers from 1, or of shares such as "25%"',
    (value: unknown) =>
      Array.isArray(value) && value.every((size) => typeof size === "string" || base.COUNT[1](size as never)),
  ],
  pauseMs: base.MILLISECONDS,
  maxFailures: base.atLeast(0),
  drain: base.SIGNAL,
};

export const CLIENT_OPTIONS: base.Rules<ClientOptions> = {
  ...base.CLIENT_OPTIONS,
  ...POLICIES,
  ...FLEET_POLICIES,
  ...JSON_OPTIONS,
  protocol: ['"grpc-web" or "connect" ("grpc" needs Node)', (value: string) => ["grpc-web", "connect"].includes(value)],
  descriptorSet: ["a Uint8Array", isBytes],
  reflection: base.FLAG,
};

export const BATCH_OPTIONS = { ...base.BATCH_OPTIONS, ...POLICIES, ...FLEET_POLICIES, ...JSON_OPTIONS };

export const TEXT: base.Rule = ["a string", (value: unknown) => typeof value === "string"];
export const TEXTS: base.Rule = [
  "an array of strings",
  (value: unknown) => Array.isArray(value) && value.every((one) => typeof one === "string"),
];

export const TEXT_OR_TEXTS: base.Rule = [
  "a string or an array of them",
  (value: unknown) => TEXTS[1]([value].flat() as never),
];
