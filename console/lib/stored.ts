import { useSyncExternalStore } from "react";

/** A string in the browser's storage, which components can watch. It is empty when unset. */
export class Stored {
  readonly #storage: Storage;
  readonly #key: string;

  constructor(storage: Storage, name: string) {
    this.#storage = storage;
    this.#key = `caretgate.${name}`;
  }

  get(): string {
    return this.#storage.getItem(this.#key) ?? "";
  }

  set(value: string): void {
    if (value) this.#storage.setItem(this.#key, value);
    else this.#storage.removeItem(this.#key);
    // The browser tells only the other tabs.
    dispatchEvent(new Event("storage"));
  }
}

export function useStored(stored: Stored): string {
  return useSyncExternalStore(subscribe, () => stored.get());
}

function subscribe(onChange: () => void): () => void {
  addEventListener("storage", onChange);
  return () => removeEventListener("storage", onChange);
}
