#!/usr/bin/env bash
# Rebuilds bundled forecasters from a folder that holds train/ and validation/.
# Usage: recipes/forecast.sh DATA [general|sfo-terminal|sfo-enroute]...
set -euo pipefail
data=${1:?name the data folder}
shift
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# The budget is never reached, so the seed alone decides the result.
train() {
    foretrack train forecast "$@" --budget 3h --out "$here/../src/foretrack/models/$name.forecast" \
        --credit "San Francisco International Airport / SFO Museum, from FAA SWIM (CDLA-Permissive-1.0)"
}

for name in ${@:-general sfo-terminal sfo-enroute}; do
    if [ "$name" = general ]; then
        for split in train validation; do
            python "$here/varied_flights.py" "$data/$split" "$scratch/$split.parquet"
        done
        train "$scratch/train.parquet" --validation "$scratch/validation.parquet" --without place \
            --set width=256 --set depth=2 --set dropout=0.05 --set widen=1.5
    else
        site=("$data/train/${name#sfo-}" --validation "$data/validation/${name#sfo-}"
            --flights "$data/train/flights" --flights "$data/validation/flights")
        if [ "$name" = sfo-terminal ]; then
            train "${site[@]}"
            train "${site[@]}" --from sfo-terminal --seed 1 --set learning_rate=0.006
        else
            train "${site[@]}" --set examples_per_flight=700
        fi
    fi
done
