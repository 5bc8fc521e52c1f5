// Types for the glue that wasm-bindgen generates for the console, so that checking them needs no Rust build.
export * from "../../../ts/glue/full.js";

export const ResultStore: import("./result-store.js").ResultStoreClass;

export default function init(options: { module_or_path: URL }): Promise<unknown>;

/** One worker's link to `allcall ui`. It sends on the socket, and is told what the socket receives. */
export class RelayLink {
  constructor(socket: WebSocket);
  receive(packet: Uint8Array): void;
  close(): void;
  connections(settings: object): import("../../../ts/binding.js").Connections;
}

// wasm/src/console/addresses.rs
export function addressesOutside(allowed: string[], typed: string[]): string[];

// wasm/src/console/schemas.rs
export function compileProtos(names: string[], sources: string[]): Uint8Array;
export function packageOf(source: string): string;
export function describeRequest(types: object, method: string): string;
export function takeSchemaWarnings(types: object): string[];

export const readGraphFile: import("../graph/binding.js").ReadGraphFile;
export const EditedFlow: import("../graph/binding.js").EditedFlowClass;
export const OpenedGraph: import("../graph/binding.js").OpenedGraphClass;
