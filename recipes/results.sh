#!/usr/bin/env bash
# Measures the bundled models on the test split, for the console's Metrics screen. Run it when one changes.
# Usage: recipes/results.sh DATA [forecast|anomaly|route]...
# The trained baselines are kept in $BASELINES. Training those that are missing there takes over an hour.
set -euo pipefail
data=${1:?name the data folder}
shift
models=$(dirname "$0")/../src/foretrack/models
baselines=${BASELINES:-${TMPDIR:-/tmp}/foretrack-baselines}
credit="FAA SWIM, published by San Francisco International Airport / SFO Museum (CDLA-Permissive-1.0)."

# baseline KIND AREA NAME OPTIONS... trains it if need be, and prints the option that adds it.
baseline() {
    local file=$baselines/$1-$2/$3
    mkdir -p "$(dirname "$file")"
    [ -f "$file" ] || foretrack train "$1" "$data/train/$2" --validation "$data/validation/$2" \
        --flights "$data/train/flights" --flights "$data/validation/flights" --out "$file" "${@:4}" >&2
    echo "--model=$file"
}

# measure KIND NAME WHAT ARGUMENTS...
measure() {
    foretrack evaluate "$1" "${@:4}" --about "$3, test days. $credit" --out "$models/$2.results.json"
}

for kind in ${@:-forecast anomaly route}; do
    case $kind in
    forecast)
        for area in terminal enroute; do
            # About the CPU time that the bundled model had.
            [ $area = terminal ] && examples=120 || examples=320
            lstm=$(baseline forecast $area bogner-lstm --architecture lstm --budget 3h --set examples_per_flight=$examples)
            [ $area = terminal ] && what="SFO arrivals and departures" || what="Whole flights to and from SFO"
            measure forecast forecast-$area "$what" "$data/test/$area" --flights "$data/test/flights" \
                --model sfo-$area --model general "$lstm"
        done
        ;;
    anomaly)
        sadar=()
        for name in vae-lstm lstm transformer isolation-forest; do
            sadar+=("$(baseline anomaly terminal $name --architecture $name --budget 7m)")
        done
        measure anomaly anomaly-terminal "SFO arrivals and departures" "$data/test/terminal" \
            --validation "$data/validation/terminal" --model sfo-terminal --model general "${sadar[@]}"
        ;;
    route)
        flown=("$data/test/enroute" --flights "$data/test/flights" --plans "$data/test/plans")
        measure route route-general "Whole flights to and from SFO" "${flown[@]}"
        measure route route-zoa "SFO's flights over Oakland and Salt Lake Centers, as VATGlasses draws them" \
            "${flown[@]}" --model sfo-zoa --beside sfo-zoa-muac --sectors "$data/sectors.geojson"
        ;;
    *) echo "$kind: choose from forecast, anomaly and route" >&2 && exit 2 ;;
    esac
done
