description: Ask a router for shards, search them all, and keep the top ten
inputs:
  router: {description: The address of any member of the demo fleet}
  query: tail latency
steps:
  route: {call: demo.Router/Route, to: $router, request: {query: $query}}
  hits:
    call: demo.Shard/Search
    to: $route[].shards[]
    request: {query: $query}
    on_failure: skip
outputs:
  top: >-
    [$hits[] | [.titles, .scores] | transpose[] | {title: .[0], score: .[1]}]
    | sort_by(-.score)[:10] | map(.title)
  failed: '[$outcomes.hits[] | select(.code != 0) | .address]'
