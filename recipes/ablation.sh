#!/bin/sh
# What each group of inputs contributes to a site's forecaster. DATA has the folders train and validation.
# Usage: recipes/ablation.sh DATA [SEEDS [NAME=NUMBER]...]
# With no settings the networks are small and briefly trained. With any, the rest are the defaults of training.
set -eu
data=${1:?usage: recipes/ablation.sh DATA [SEEDS [NAME=NUMBER]...]}
shift
[ $# -gt 0 ] || set -- 2
[ $# -gt 1 ] || set -- "$1" width=128 depth=2 dropout=0 learning_rate=0.006 steps=1000 checks=1
# One thread makes the runs repeatable.
export OMP_NUM_THREADS=1

for tracks in terminal enroute; do
    python "$(dirname "$0")/ablation.py" "$data" $tracks "$@"
done
