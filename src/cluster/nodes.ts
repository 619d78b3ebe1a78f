/** The processes that share a database: which of them are alive, and how they wake each other. */
export interface Nodes {
  /** This process. */
  readonly id: string;
  isAlive(id: string): Promise<boolean>;
  /** A hint that something has changed in the database. It can be lost, so readers also look now and then. */
  publish(topic: string): void;
  /** Returns the way to stop listening. */
  subscribe(topic: string, listener: () => void): () => void;
  close(): Promise<void>;
}

export interface Peer {
  readonly url: string;
  readonly secret: string;
}

/** Nodes that can be on several machines, and pass requests to each other. */
export interface Cluster extends Nodes {
  /** Known only to those who can read the database. */
  readonly secret: string;
  /** False during a database outage. */
  readonly isConnected: boolean;
  advertise(url: string): Promise<void>;
  /** Gives nothing for a node that is not alive. */
  peer(id: string): Promise<Peer | undefined>;
}

const LOOK_EVERY_MS = 2000;

/** Yields at once, and again after each change to a topic, until `signal` aborts. No change is missed in between. */
export async function* changes(nodes: Nodes, topic: string, signal: AbortSignal): AsyncGenerator<void> {
  let changed = Promise.withResolvers<void>();
  const wake = (): void => changed.resolve();
  const unsubscribe = nodes.subscribe(topic, wake);
  const timer = setInterval(wake, LOOK_EVERY_MS);
  signal.addEventListener("abort", wake);
  try {
    while (!signal.aborted) {
      yield;
      await changed.promise;
      changed = Promise.withResolvers();
    }
  } finally {
    unsubscribe();
    clearInterval(timer);
    signal.removeEventListener("abort", wake);
  }
}
