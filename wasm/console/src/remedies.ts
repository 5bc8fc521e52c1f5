import { StatusError } from "../../ts/status.js";
import type { Hint } from "./engine/allcall.js";

/** How to mend each kind of error, in the names of the page's controls. It is empty where the page has none. */
export const REMEDIES: Record<Hint, string> = {
  retriesThrottled: "it was not retried, because most calls to this address fail",
  usePlaintext: "try an http:// address",
  useTls: "try an https:// address",
  usePlainGrpc: "if it speaks only plain gRPC, use `allcall ui` with this address",
  checkRoute: "check any path that the address needs",
  chooseProtocol: "check that this address speaks gRPC-Web, or use `allcall ui` for plain gRPC",
  giveSchema: "load its .proto files or a descriptor set with Schema files…",
  giveImport: "load the imported files too, with Schema files…",
  bytesAsText: "or set Bytes fields as to text",
  chooseDecimalMark: "say which under Decimal mark",
  useDecimalComma: "if so, set Decimal mark to comma",
  chooseDateOrder: "say which under Date order",
  giveUtcOffset: "add one, or give it under UTC offset, as in +00:00",
  ignoreUnknownColumns: "tick Ignore unknown columns to pass over it",
  sendEmptyRequests: "",
  giveEncoding: "name its encoding under Encoding, as in windows-1252",
  useUtf16: "if it is UTF-16, give utf-16le under Encoding, and save a workbook as CSV",
  readAsTable: "for a table, load it as a file and set Format to csv",
  readAsRequests: "",
  quotesAsText: "untick Quotes enclose cells to read quotes as text",
  sendAllRows: "tick Send all rows to send every row",
  crossOrSpread: "",
  followPages: "put its token in the request to fetch it",
  giveNextPage: "",
  rowForEach: "",
};

/** The message of what was thrown, with any remedy in the page's words. */
export function messageOf(thrown: unknown): string {
  if (!(thrown instanceof Error)) return String(thrown);
  if (!(thrown instanceof StatusError) || thrown.hint === undefined) return thrown.message;
  return [thrown.problem, REMEDIES[thrown.hint]].filter(Boolean).join("; ");
}
