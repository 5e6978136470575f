# Bogner's second scan, on whole flights: depth and dropout.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
airports: ${AIRPORTS:-}
settings:
  architecture: lstm
  step_s: 50
  history_s: 900
  horizon_s: 300
  batch: 64
  learning_rate: 0.01
  steps: ${STEPS:-2000}
  checks: 4
search:
  mlp_depth: [0, 2, 4]
  depth: [1, 2, 5]
  dropout: [0, 0.15]
seeds: ${SEEDS:-0,1}
objective: loss
