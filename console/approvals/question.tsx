import { type ReactNode, useState } from "react";
import type { Question } from "../../src/core/session.ts";
import { AskCard, type Placement } from "./ask-card.tsx";

interface Props extends Placement {
  readonly asked: Question & { readonly id: string };
}

export function QuestionCard({ asked: { id, question, options = [] }, ...placement }: Props): ReactNode {
  const [answer, setAnswer] = useState("");

  const controls = (reply: (body: { answer: string }) => void): ReactNode => (
    <>
      {options.length > 0 && (
        <div className="row wraps options">
          {options.map((option, index) => (
            <button key={index} type="button" className="button" onClick={() => reply({ answer: option })}>
              {option}
            </button>
          ))}
        </div>
      )}
      <form
        className="row"
        onSubmit={(event) => {
          event.preventDefault();
          reply({ answer });
        }}
      >
        <input
          className="grows"
          aria-label="Your answer"
          placeholder={options.length > 0 ? "Or write another answer" : "Your answer"}
          value={answer}
          onChange={({ target }) => setAnswer(target.value)}
        />
        <button type="submit" className="button primary" disabled={answer.trim() === ""}>
          Answer
        </button>
      </form>
    </>
  );

  return (
    <AskCard id={id} kind="Question" title="The agent asks" controls={controls} {...placement}>
      <p className="verbatim">{question}</p>
    </AskCard>
  );
}
