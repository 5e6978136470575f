#!/bin/sh
# Rebuilds the bundled anomaly models, on the bundled forecasters. DATA has the folders train and validation.
set -eu
data=${1:?usage: recipes/anomaly.sh DATA}
recipes=$(dirname "$0")
models=$recipes/../src/foretrack/models
credit="FAA SWIM tracks, published by San Francisco International Airport / SFO Museum (CDLA-Permissive-1.0)"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
# One thread and a budget that is never reached make the runs repeatable.
export OMP_NUM_THREADS=1

foretrack train anomaly "$data/train/terminal" --validation "$data/validation/terminal" \
    --forecaster sfo-terminal --set steps=30000 --budget 4h --credit "$credit" --out "$models/sfo-terminal.anomaly"

python "$recipes/varied_flights.py" "$data/train" "$scratch/varied.parquet"
foretrack train anomaly "$scratch/varied.parquet" \
    --anywhere --budget 4h --credit "$credit" --out "$models/general.anomaly"
