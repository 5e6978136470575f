#!/bin/sh
# Rebuilds the bundled route models. DATA has the folders train/enroute, train/plans and train/flights.
set -eu
data=${1:?usage: recipes/routes.sh DATA}
models=$(dirname "$0")/../src/foretrack/models
credit="FAA SWIM, published by San Francisco International Airport / SFO Museum (CDLA-Permissive-1.0)"
box=34,-128,42,-116
# One thread and a budget that is never reached make the runs repeatable.
export OMP_NUM_THREADS=1

train() {
    foretrack train route "$data/train/enroute" --flights "$data/train/flights" --budget 4h --credit "$credit" "$@"
}

train --out "$models/general.route"
train --out "$models/sfo-zoa.route" --plans "$data/train/plans" --region $box --from "$models/general.route"
train --out "$models/sfo-zoa-muac.route" --plans "$data/train/plans" --region $box --architecture muac
