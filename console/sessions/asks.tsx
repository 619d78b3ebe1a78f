import { createContext, type ReactNode, use } from "react";
import { type Ask, AskView } from "../approvals/ask.tsx";
import { useKept } from "../approvals/use-kept.ts";

export interface Holding {
  /** Whether a card that has closed must stay for now. */
  keeps(id: string): boolean;
  onReply(id: string): void;
}

export const HeldCards = createContext<Holding>({ keeps: () => false, onReply() {} });

/** Cards in a chat. `children` take their place once none is left. */
export function Asks({ open, children }: { readonly open: readonly Ask[]; readonly children?: ReactNode }): ReactNode {
  const { keeps, onReply } = use(HeldCards);
  const cards = useKept(open, keeps);
  if (cards.length === 0) return children;
  return cards.map(({ item, isOpen }) => (
    <AskView key={item.id} ask={item} isOpen={isOpen} onReply={() => onReply(item.id)} />
  ));
}
