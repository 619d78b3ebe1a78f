// What the vendors' web search tools have in common.
import type { Search, Source } from "../../core/backend.ts";
import type { Prompt } from "../../core/dialect.ts";
import { isJsonObject } from "./parse.ts";

/** Options of the vendors' search tools. Cursor's has none. */
const OPTIONS = [
  "allowed_domains",
  "blocked_domains",
  "filters",
  "max_uses",
  "user_location",
  "search_context_size",
  "excludeDomains",
  "exclude_domains",
  "timeRangeFilter",
  "time_range_filter",
];

/** An address in prose or Markdown, with a pair of parentheses if it has one. Some scripts put no space before the next. */
const ADDRESS = /https?:\/\/(?:(?!(?<=\P{ASCII})https?:\/\/)[^\s()<>[\]"`]|\([^\s()]*\))+/gu;

/** What may follow an address and be no part of it: closing punctuation, after which some scripts go on with no space. */
const AFTER_ADDRESS = /^[.,;:!?*_']{0,4}(?:$|[。、，．；：！？（）「」『』【】《》〈〉“”’»…—،؛؟।])/;

/** A place where an answer gives the address of a page that a search found. */
export interface Citation extends Source {
  readonly start_index: number;
  readonly end_index: number;
}

/** Whether a hosted tool of OpenAI's or Anthropic's is a version of their web search. */
export function isSearchTool(type: string): boolean {
  return type.startsWith("web_search");
}

/** The `webSearch` of a prompt that declares a search tool. */
export function searchMode(
  { tools, toolChoice }: Pick<Prompt, "tools" | "toolChoice">,
  isForced = false,
): Prompt["webSearch"] {
  if (toolChoice === "none") return "allowed";
  return isForced || tools.length === 0 ? "required" : "allowed";
}

/** The options that a search tool's declaration sets, as they are named to the client. */
export function ignoredSearchOptions(declaration: unknown, toolName = "web_search"): string[] {
  if (!isJsonObject(declaration)) return [];
  const isSet = (value: unknown): boolean => value != null && !(Array.isArray(value) && value.length === 0);
  const options = OPTIONS.filter((option) => isSet(declaration[option]));
  if (declaration.external_web_access === false) options.push("external_web_access");
  return options.map((option) => `${toolName}.${option}`);
}

/** Every page that these searches found, once. */
export function sourcesOf(searches: readonly Search[]): Map<string, Source> {
  return new Map(searches.flatMap(({ sources = [] }) => sources.map((source) => [source.url, source] as const)));
}

/** Upstream does not say which page supports which words, so only an address in the text counts as a citation. */
export function citationsIn(text: string, searches: readonly Search[]): Citation[] {
  if (searches.length === 0) return [];
  const longestFirst = [...sourcesOf(searches).values()].sort((a, b) => b.url.length - a.url.length);
  return Array.from(text.matchAll(ADDRESS)).flatMap(({ 0: address, index }) => {
    const source = longestFirst.find(
      ({ url }) => address.startsWith(url) && AFTER_ADDRESS.test(address.slice(url.length)),
    );
    return source ? [{ ...source, start_index: index, end_index: index + source.url.length }] : [];
  });
}
