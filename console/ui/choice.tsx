import { type ReactNode, useId } from "react";
import { Icon, type IconName } from "./icon.tsx";

interface Props<T> {
  readonly label: string;
  readonly value: T;
  readonly options: readonly { readonly value: T; readonly label: string; readonly icon?: IconName }[];
  readonly onChange: (value: T) => void;
}

/** A row of radio buttons. */
export function Choice<T>({ label, value, options, onChange }: Props<T>): ReactNode {
  const name = useId();
  return (
    <fieldset className="choice" aria-label={label}>
      {options.map((option) => (
        <label key={option.label} title={option.icon && option.label}>
          <input
            type="radio"
            name={name}
            aria-label={option.label}
            checked={option.value === value}
            onChange={() => onChange(option.value)}
          />
          {option.icon ? <Icon name={option.icon} /> : option.label}
        </label>
      ))}
    </fieldset>
  );
}
