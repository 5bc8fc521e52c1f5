// What the page is told by whoever serves it, in `session.json`.

export interface Session {
  /** The addresses to start with. */
  addresses: string[];
  /** Whether they are the demo fleet's. */
  isDemo?: boolean;
  /** Present when `allcall ui` serves the page. */
  relay?: RelaySession;
}

export interface RelaySession {
  /** Every address that the relay calls. */
  allowed: string[];
  /** The names of the `--proto` and `--protoset` files, whose types every client has. */
  schemaFiles: string[];
  /** Whether servers are asked for the types that those files lack. */
  reflects: boolean;
  /** The policies that the command line set, which hold unless the page sets others. */
  policies: {
    timeoutMs?: number;
    retries?: number;
    retryOn?: number[];
    retryThrottle?: boolean;
    waitForReady?: boolean;
  };
  /** The schema and connection flags of the command line, in order. `profile` stands for the flags that it sets. */
  flags: Flag[];
}

export interface Flag {
  /** Its long name without the dashes, such as `import-path`. */
  name: string;
  /** Absent for a switch, and for a secret. */
  value?: string;
  /** Whether its value stays in the process, as that of `--header` or `--passphrase` does. */
  isSecret?: boolean;
  /** The header that it sets, in lower case. One of that name that is typed in the page replaces it. */
  header?: string;
}

let session: Promise<Session> | undefined;

/** It works in the page and in its workers. A host that has no `session.json` gives an empty session. */
export function loadSession(): Promise<Session> {
  session ??= fetch("session.json")
    .then((response) => response.json())
    .catch(() => ({ addresses: [] }));
  return session;
}
