# Bogner's third scan, on whole flights: the weight of altitude, the history and the horizon.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
airports: ${AIRPORTS:-}
settings:
  architecture: lstm
  step_s: 50
  batch: 64
  learning_rate: 0.02
  steps: ${STEPS:-1500}
  checks: 2
search:
  alpha: [1e-6, 1e-3]
  history_s: [300, 900, 1800]
  horizon_s: [150, 900]
seeds: ${SEEDS:-0,1}
# Alpha and the horizon change what the loss measures. The error at one horizon is the same test for all.
objective: error_km_150
