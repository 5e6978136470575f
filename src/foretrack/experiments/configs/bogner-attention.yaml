# The networks that Bogner proposes as future work, on whole flights.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
airports: ${AIRPORTS:-}
settings:
  step_s: 50
  history_s: 900
  horizon_s: 300
  batch: 64
  steps: ${STEPS:-2000}
  checks: 2
search:
  architecture: [lstm, attention, transformer]
  learning_rate: [0.005, 0.02]
seeds: ${SEEDS:-0,1}
objective: loss
