// The benchmark's load through grpc-js: node grpc-js-client.cjs ADDRESSES_FILE REQUEST_FILE CALLS
const { readFileSync } = require("node:fs");
const { Client, credentials } = require("@grpc/grpc-js");

const IN_FLIGHT = 256;

const [addresses, requestFile, calls] = process.argv.slice(2);
const request = readFileSync(requestFile);
const clients = readFileSync(addresses, "utf8")
  .trim()
  .split("\n")
  .map((address) => new Client(address, credentials.createInsecure()));

/** @param {Buffer} bytes */
const unchanged = (bytes) => bytes;
let started = 0;
let ok = 0;

async function callUntilDone() {
  while (started < Number(calls)) {
    const client = clients[started++ % clients.length];
    const reply = await new Promise((resolve) => {
      client.makeUnaryRequest("/echo.Echo/Say", unchanged, unchanged, request, (_error, reply) => resolve(reply));
    });
    if (reply?.length === request.length) ok++;
  }
}

Promise.all(Array.from({ length: IN_FLIGHT }, callUntilDone)).then(() => {
  console.log(JSON.stringify({ ok }));
  for (const client of clients) client.close();
});
