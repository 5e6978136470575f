# SADAR's search for its VAE-LSTM, with its ranges and its objective, on tracks round one airport.
model: anomaly
tracks: ${TRACKS}
validation: ${VALIDATION:-}
settings:
  architecture: vae-lstm
  batch: 64
  steps: ${STEPS:-2000}
  checks: 10
search:
  width: [32, 64, 128]
  latent: [8, 16, 32]
  depth: [1, 2]
  dropout: {from: 0, to: 0.3}
  beta: {from: 1e-4, to: 0.1, log: true}
  learning_rate: {from: 3e-4, to: 3e-3, log: true}
  weight_decay: {from: 1e-6, to: 1e-3, log: true}
method: optuna
trials: 20
seeds: ${SEEDS:-42,43}
objective: roc_auc
