import { text } from "node:stream/consumers";

// An `import` of this module would also load `fetch`, which is slow.
const { request } = process.getBuiltinModule("node:http");

export function http(url, headers, body = undefined) {
  return new Promise((resolve, reject) => {
    request(url, { method: body === undefined ? "GET" : "POST", headers }, (response) => {
      text(response).then((body) => resolve({ status: response.statusCode, headers: response.headers, body }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}
