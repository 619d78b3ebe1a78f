// Markdown goes from tokens straight to elements, so no text of a model's is ever parsed as HTML.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode, useDeferredValue } from "react";
import { Boundary } from "../ui/boundary.tsx";
import { Snippet } from "../ui/snippet.tsx";

/** Longer text is shown as it is, since it is parsed again each time that it grows. */
const MAX_LENGTH = 100_000;
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

export function Markdown({ text }: { readonly text: string }): ReactNode {
  const settled = useDeferredValue(text);
  const plain = <p className="verbatim">{text}</p>;
  return (
    <div className="markdown">
      <Boundary fallback={plain}>{text.length > MAX_LENGTH ? plain : <Parsed text={settled} />}</Boundary>
    </div>
  );
}

const Parsed = memo(({ text }: { readonly text: string }): ReactNode => all(Lexer.lex(text)));

function all(tokens: readonly Token[]): ReactNode {
  return tokens.map((token, index) => <Fragment key={index}>{one(token as MarkedToken)}</Fragment>);
}

function one(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return <token.type>{all(token.tokens)}</token.type>;
    case "br":
    case "hr":
      return <token.type />;
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return <Snippet label={token.lang || "text"} text={token.text} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "table":
      return table(token);
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      // Loading it would tell its host whatever the model put in the address.
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "text":
      return token.tokens ? all(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p className="verbatim">{token.text}</p> : token.text;
    case "space":
    case "def":
      return null;
  }
}

function link(href: string, label: ReactNode): ReactNode {
  if (!SAFE_LINK.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): ReactNode {
  const row = (cells: readonly Tokens.TableCell[], key: number): ReactNode => (
    <tr key={key}>
      {cells.map(({ header, align, tokens }, key) =>
        createElement(header ? "th" : "td", { key, style: { textAlign: align ?? undefined } }, all(tokens)),
      )}
    </tr>
  );
  return (
    <div className="scrolls">
      <table>
        <thead>{row(header, 0)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}

/** The browser's parser is given the entity alone, in a document that runs and loads nothing. */
function decodeEntities(text: string): string {
  return text.replace(
    /&#?\w+;/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, "text/html").body.textContent,
  );
}
