import { sqlite } from "../release/databases.ts";
import { releaseSuite } from "../release/suite.ts";

releaseSuite(sqlite);
