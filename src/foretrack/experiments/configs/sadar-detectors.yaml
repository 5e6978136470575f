# SADAR's question, on tracks round one airport: does the lowest held-out loss make the best detector?
model: anomaly
tracks: ${TRACKS}
validation: ${VALIDATION:-}
settings:
  batch: 64
  steps: ${STEPS:-2000}
  checks: 10
search:
  architecture: [lstm, transformer, vae-lstm, convolutional]
seeds: ${SEEDS:-0,1,2}
objective: roc_auc
