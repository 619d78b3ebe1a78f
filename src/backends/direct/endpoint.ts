import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { agentFor } from "../../core/proxy/http1.ts";
import { http2Route } from "../../core/proxy/http2.ts";
import { Http2Config, type ServerConfig, ServerConfigService } from "../../wire/gen/aiserver/v1/account_pb.ts";
import { type Account, REQUEST_MS } from "./account.ts";
import { trustedAddress } from "./address.ts";
import { connectFault } from "./failure.ts";
import { Http1Transport } from "./http1.ts";
import { Http2Transport } from "./http2.ts";
import type { Transport } from "./link.ts";

/** Where runs go and how, as the server's configuration has it. It is asked once, or until it answers. */
export class Endpoint {
  readonly #account: Account;
  readonly #http1: boolean;
  #transport: Promise<Transport> | undefined;

  constructor(account: Account, http1: boolean) {
    this.#account = account;
    this.#http1 = http1;
  }

  transport(): Promise<Transport> {
    this.#transport ??= this.#discover().catch((caught: unknown) => {
      this.#transport = undefined;
      throw caught;
    });
    return this.#transport;
  }

  async close(): Promise<void> {
    (await this.#transport?.catch(() => undefined))?.close();
  }

  async #discover(): Promise<Transport> {
    const { agentUrls, http2Config } = (await this.#account.withToken((token) => this.#config(token))) ?? {};
    const named = agentUrls?.agentnUrl || agentUrls?.agentUrl;
    const url = named ? trustedAddress(named, "The agent URL that Cursor gave") : this.#account.backendUrl;
    const noHttp2 = http2Config === Http2Config.ALL_DISABLED || http2Config === Http2Config.BIDI_DISABLED;
    if (this.#http1 || noHttp2) return new Http1Transport(url, this.#account);
    return new Http2Transport(url, await http2Route());
  }

  /** Fetches the server's configuration, or `undefined` if it has none. */
  async #config(token: string): Promise<ServerConfig | undefined> {
    const { backendUrl, identity, closing } = this.#account;
    const transport = createConnectTransport({
      baseUrl: backendUrl,
      httpVersion: "1.1",
      nodeOptions: { agent: agentFor(new URL(backendUrl)) },
    });
    const headers = { ...identity, authorization: `Bearer ${token}` };
    try {
      const client = createClient(ServerConfigService, transport);
      return await client.getServerConfig({}, { headers, signal: closing, timeoutMs: REQUEST_MS });
    } catch (caught) {
      if (ConnectError.from(caught).code === Code.Unimplemented) return undefined;
      throw connectFault(caught);
    }
  }
}
