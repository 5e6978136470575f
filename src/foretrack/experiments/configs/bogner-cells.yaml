# Bogner's first scan, on whole flights: the cell and the widths. bogner-steps has its step sizes.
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
  checks: 4
search:
  architecture: [rnn, lstm, gru]
  mlp_width: [16, 64]
  width: [32, 64, 128]
  # The cells differ in the rate that they bear, so one rate would be unfair to some.
  learning_rate: [0.005, 0.02]
seeds: ${SEEDS:-0,1}
objective: loss
