interface TogglesProps<T extends string> {
  label: string;
  value: T;
  options: Partial<Record<T, string>>;
  onChange: (value: T) => void;
}

/** Joined buttons, of which one is pressed. */
export function Toggles<T extends string>({ label, value, options, onChange }: TogglesProps<T>) {
  return (
    <div className="flow-toggles" role="group" aria-label={label}>
      {(Object.keys(options) as T[]).map((option) => (
        <button key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {options[option]}
        </button>
      ))}
    </div>
  );
}
