# Bogner's chosen LSTM, trained for longer, for 'foretrack report horizons'.
model: forecast
tracks: ${TRACKS}
validation: ${VALIDATION:-}
flights: ${FLIGHTS:-}
airports: ${AIRPORTS:-}
settings:
  architecture: lstm
  step_s: 50
  history_s: 900
  horizon_s: 900
  batch: 64
  learning_rate: 0.02
  steps: ${STEPS:-8000}
  checks: 4
seeds: ${SEEDS:-0,1,2}
objective: loss
keep: all
