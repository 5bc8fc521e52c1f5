// What bounds the memory of the worker, and the work of the page.

export const MOST_CALLS = 200_000;
/** Past this many messages of streams, the oldest are dropped. */
export const MOST_MESSAGES = 200_000;
/** Past this much memory in rows, the oldest messages are dropped. If that is not enough, the run is stopped. */
export const MOST_MEBIBYTES = 256;
/** A larger reply fails its call, unless the run sets a limit of its own. */
export const LARGEST_REPLY = 32 << 20;
/** The rows that would make more groups are counted by their status alone. */
export const MOST_GROUPS = 1000;
/** Characters of a cell, a sort key or a group's value. */
export const LONGEST_CELL = 300;
/** Characters of each text of an open row. */
export const LONGEST_DETAIL = 30_000;
/** How long the worker goes on with one task before it lets calls and the page's requests have a turn. */
export const SLICE_MS = 40;
