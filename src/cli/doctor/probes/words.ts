import { randomInt } from "node:crypto";

/** Plain nouns that no probe's wording uses, and that a model has no cause to bring up. */
const NOUNS =
  `acorn anchor badger bamboo banjo barley beacon beetle biscuit cactus camel candle canoe castle cedar comet
  cricket dolphin falcon fennel fiddle glacier goblet hammock hedgehog hazel heron igloo jaguar kettle ladder lagoon lantern
  lobster magnet mango maple meadow mitten nutmeg otter paddle parrot pebble pelican pepper pillow pretzel puffin quartz
  radish saddle sparrow teapot thimble tulip turnip velvet violin waffle walnut walrus willow zebra`.split(/\s+/);

export function shuffled<T>(items: readonly T[]): T[] {
  const rest = [...items];
  return items.flatMap(() => rest.splice(randomInt(rest.length), 1));
}

/** Deals random words, none of them twice, so that one probe's answer cannot pass another. */
export class Deck {
  readonly #left = shuffled(NOUNS);

  deal(count: number): string {
    return this.#left.splice(0, count).join(" ");
  }
}

export function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[a-z]+/g) ?? [];
}

/** Whether the phrase's words come in order, whatever their case and whatever stands between them. */
export function says(text: string, phrase: string): boolean {
  const folded = text.toLowerCase();
  let from = 0;
  return wordsOf(phrase).every((word) => {
    from = folded.indexOf(word, from);
    return from >= 0;
  });
}

const FILLER = "Nothing of interest happened during this part of the day, and the weather stayed much the same.\n";

/** Text of about this size. Its words are common, so it has no more tokens than its size suggests. */
export function filler(bytes: number): string {
  return FILLER.repeat(Math.ceil(bytes / FILLER.length)).trimEnd();
}
