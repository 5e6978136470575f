# The step sizes of Bogner's first scan. It needs fixes a few seconds apart.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
settings:
  architecture: lstm
  history_s: 120
  horizon_s: 180
  batch: 64
  learning_rate: 0.01
  steps: ${STEPS:-4000}
  checks: 4
search:
  step_s: [1, 5, 10, 30]
seeds: ${SEEDS:-0,1,2}
# The loss is a mean over the predicted steps, which lie at other times for each step size.
objective: error_km_150
