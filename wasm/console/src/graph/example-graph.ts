import type { Client, Graph, Policies } from "../engine/allcall.js";

/** Asks a router which shards to search, searches them all, and keeps the ten best hits. */
export async function topTenGraph(client: Client, addresses: string[], options: Policies): Promise<Graph> {
  const graph = await client.graphBuilder(addresses, options);
  const query = graph.input("query", "string");
  const router = graph.input("router", "string");

  const route = graph.call({ address: router, method: "demo.Router/Route", send: { query }, want: ["shards"] });
  const hits = graph.call({
    address: route.fields.shards,
    method: "demo.Shard/Search",
    send: { query },
    want: ["titles", "scores"],
    skipFailures: true,
  });

  const best = graph.topK(hits.fields.scores, 10);
  graph.output("titles", graph.gather(hits.fields.titles, best.indices));
  graph.output("scores", best.values);
  return graph.build();
}
