/** A request that many calls share, converted at once so that the caller may change it afterwards. */
export class Snapshot<Content> {
  /** What the caller gave. Only its type still counts. */
  readonly source: unknown;
  readonly #result: { content: Content } | { thrown: unknown };

  constructor(source: unknown, convert: (source: unknown) => Content) {
    this.source = source;
    try {
      this.#result = { content: convert(source) };
    } catch (thrown) {
      this.#result = { thrown };
    }
  }

  /** Throws what the conversion threw, so that each call fails as if it had been converted by itself. */
  read(): Content {
    if ("thrown" in this.#result) throw this.#result.thrown;
    return this.#result.content;
  }
}
