#!/usr/bin/env bash
# Fails unless the console is well typed and formatted, and its committed build and API types match their source.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

stale() {
  echo "$1 out of date. Run 'npm run $2' in web/, and commit the result." >&2
  exit 1
}

npm ci --no-audit --no-fund
bash scripts/types.sh "$scratch/schema.d.ts"
diff src/api/schema.d.ts "$scratch/schema.d.ts" || stale "The API types are" types
npx tsc
npx prettier --check .
npx vite build --logLevel warn --outDir "$scratch/console"
diff --recursive --brief ../src/foretrack/server/console "$scratch/console" || stale "The built console is" build
