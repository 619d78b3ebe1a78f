// The floor for a gateway that has nothing to do: a process that only loads the SDK.
import "@cursor/sdk";

console.log("http://127.0.0.1/v1");
