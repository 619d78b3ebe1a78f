import { postgres } from "../release/databases.ts";
import { releaseSuite } from "../release/suite.ts";
import { usePostgres } from "./postgres.ts";

releaseSuite(postgres(await usePostgres()));
