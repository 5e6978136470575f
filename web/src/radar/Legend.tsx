import { colours } from "../styles/theme";

const { good, muted, mapText, warn, pink, accent, violet } = colours;

const MARKS = {
  Alert: (
    <g stroke={warn}>
      <circle cx={12} cy={8} r={6.5} />
      <rect x={10} y={6} width={4} height={4} fill={warn} />
    </g>
  ),
  "Not heard lately": <rect x={9} y={5} width={6} height={6} stroke={good} />,
  "Forecast, 90% area": (
    <g>
      <path d="M1 8 23 1v14z" fill={accent} opacity={0.2} />
      <path d="M1 8h22" stroke={accent} strokeWidth={1.8} />
    </g>
  ),
  "Alternative path": <path d="M1 8h22" stroke={violet} strokeDasharray="5 4" />,
  "Close pair": (
    <g stroke={pink}>
      <path d="M1 2l14 6-14 6" strokeDasharray="2 2" />
      <path d="m13 4 8 8m0-8-8 8" />
    </g>
  ),
};

/** How to read the scope. It stands where the selected flight will. */
export function Legend() {
  return (
    <section className="legend small muted" aria-label="Legend">
      <p>Pick an aircraft to see its forecast and score.</p>
      <svg
        width={330}
        height={58}
        role="img"
        aria-label="A data block gives the callsign, then the level in hundreds of feet, climb or descent, and knots. Dots trail behind, and a line shows the next minute."
      >
        {[0, 1, 2, 3].map((i) => (
          <rect key={i} x={30 - 8 * i} y={41} width={2} height={2} fill={good} opacity={0.7 - 0.13 * i} />
        ))}
        <rect x={41} y={39} width={6} height={6} fill={good} />
        <path d="M44 42h34" stroke={good} opacity={0.6} />
        <path d="m48 38 9-9" stroke={mapText} />
        <text className="mono" x={60} y={13} fill={good}>
          ABC123
        </text>
        <text className="mono" x={60} y={26} fill={muted}>
          120↓280
        </text>
        <text x={124} y={13} fill={muted}>
          callsign
        </text>
        <text x={124} y={26} fill={muted}>
          12,000 ft, descending, 280 kt
        </text>
        <text x={124} y={46} fill={muted}>
          trail, and the next minute
        </text>
      </svg>
      <ul>
        {Object.entries(MARKS).map(([name, mark]) => (
          <li key={name}>
            <svg width={24} height={16} fill="none" aria-hidden>
              {mark}
            </svg>
            {name}
          </li>
        ))}
      </ul>
    </section>
  );
}
