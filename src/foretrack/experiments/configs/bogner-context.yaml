# The inputs that Bogner proposes as future work, on whole flights.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
airports: ${AIRPORTS:-}
settings:
  architecture: lstm
  learning_rate: 0.02
  step_s: 50
  history_s: 900
  horizon_s: 300
  batch: 64
  steps: ${STEPS:-2000}
  checks: 2
search:
  season: [false, true]
  airline: [false, true]
seeds: ${SEEDS:-0,1}
objective: loss
