import { transportSuite } from "./transport-suite.ts";

await transportSuite("http2");
