/** How to mend each kind of error, in the package's own options. The binding's `hints.rs` gives the names. */
export const REMEDIES = {
  retriesThrottled:
    "it was not retried, because most calls to this address fail (retryThrottle: false goes on retrying)",
  usePlaintext: "try an http:// address",
  useTls: "try an https:// address",
  usePlainGrpc: 'if it speaks only plain gRPC, give protocol: "grpc"',
  checkRoute: "check the method, and any path that the address needs",
  chooseProtocol: "check that this address speaks the client's protocol",
  giveSchema: "give the schema as descriptorSet",
  giveImport: "make the descriptorSet with its imports, as protoc --include_imports does",
  bytesAsText: 'or use bytes: "text"',
  chooseDecimalMark: 'say which with decimalMark: "point" or decimalMark: "comma"',
  useDecimalComma: 'if so, say it with decimalMark: "comma"',
  chooseDateOrder: 'say which with dateOrder: "dmy" or dateOrder: "mdy"',
  giveUtcOffset: 'add one, or give it as in utcOffset: "+00:00"',
  ignoreUnknownColumns: "ignoreUnknownColumns: true passes over it, keep brings it back, and map can use it",
  sendEmptyRequests: "for empty requests, give ignoreUnknownColumns: true and request: {}",
  giveEncoding: 'name its encoding, as in encoding: "windows-1252"',
  useUtf16: 'if it is UTF-16, give encoding: "utf-16le", and save a workbook as CSV',
  readAsTable: 'a table needs a name that ends in .csv, or format: "csv"',
  readAsRequests: "a file of bare requests goes in requests, not in calls",
  quotesAsText: "quotes: false reads quotes as text",
  sendAllRows: "allRows: true sends every row",
  crossOrSpread: "cross: true sends every request to every address, and spread: true sends each to one",
  followPages: "paginate: true fetches them all",
  giveNextPage: "give a function as next, which says how to ask for the next page",
  rowForEach: "give the function as each, which makes a row of each result",
};

/** The likely remedy for an error. Test this, and never a message's text. Later versions may add names. */
export type Hint = keyof typeof REMEDIES;

/** What an error or a failed call has if a remedy is known. Its `message` then ends in that remedy. */
export interface Hinted {
  hint?: Hint;
  /** The message without the remedy, for a program that words the hint in its own terms. */
  problem?: string;
}

/** The message for a problem, with its hint if it has one. A remedy among `own` that is empty adds nothing. */
export function explained(
  problem: string,
  hint: Hint | "" | undefined,
  own?: Partial<typeof REMEDIES>,
): Hinted & { message: string } {
  if (!hint) return { message: problem };
  const remedy = own?.[hint] ?? REMEDIES[hint];
  return { message: remedy ? `${problem}; ${remedy}` : problem, hint, problem };
}
