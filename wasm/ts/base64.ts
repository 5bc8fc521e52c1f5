/** Standard base64, with padding. */
export function base64(bytes: Uint8Array): string {
  // A piece is a multiple of three bytes, so only the last is padded. A string for each byte would take far more memory.
  const PIECE = 3 << 11;
  let text = "";
  for (let at = 0; at < bytes.length; at += PIECE) text += btoa(String.fromCharCode(...bytes.subarray(at, at + PIECE)));
  return text;
}
