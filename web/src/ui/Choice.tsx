import { useId } from "react";
import "./choice.css";

interface ChoiceProps<T> {
  legend: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
  label?: (value: T) => string;
  /** Leaves the legend to screen readers. */
  bare?: boolean;
}

/** One of a few options, as radio buttons that look like a row of keys. */
export function Choice<T>({ legend, options, value, onChange, label = String, bare }: ChoiceProps<T>) {
  const name = useId();
  return (
    <fieldset className="choice">
      <legend className={bare ? "visually-hidden" : undefined}>{legend}</legend>
      {options.map((option, i) => (
        <label key={i}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {label(option)}
        </label>
      ))}
    </fieldset>
  );
}
