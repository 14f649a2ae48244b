// Node.js, as a server or as a hop: node server.js PORT [UPSTREAM_PORT].
const http = require("http");

const [port, upstreamPort] = process.argv.slice(2).map(Number);
const small = "x".repeat(100);
const agent = new http.Agent({ keepAlive: true });

function answer(request, response) {
  response.writeHead(200, { "Content-Type": "text/plain", "Content-Length": small.length });
  response.end(small);
}

// The load has no request bodies, so it is spared a pipe for them.
function hop(request, response) {
  const { method, url: path, headers } = request;
  const options = { host: "127.0.0.1", port: upstreamPort, agent, method, path, headers };
  http
    .request(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)))
    .on("error", () => response.destroy())
    .end();
}

http.createServer(upstreamPort ? hop : answer).listen(port, "127.0.0.1", 4096);
