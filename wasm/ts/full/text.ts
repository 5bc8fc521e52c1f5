/** The text of bytes in an encoding of the WHATWG standard, unless the host lacks that. The binding calls this. */
export function textIn(encoding: string, bytes: Uint8Array): string | undefined {
  try {
    const decoder = new TextDecoder(encoding, { ignoreBOM: true });
    // Some versions of Node read windows-1252 as ISO 8859-1, except as a stream.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    return undefined;
  }
}
