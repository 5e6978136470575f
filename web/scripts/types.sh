#!/usr/bin/env bash
# Writes the API's TypeScript types, from the server's OpenAPI document, to the given file or to src/api/schema.d.ts.
set -euo pipefail
cd "$(dirname "$0")/.."
document=$(mktemp)
trap 'rm -f "$document"' EXIT
"${PYTHON:-../.venv/bin/python}" -m foretrack.server >"$document"
npx openapi-typescript "$document" --default-non-nullable=false --output "${1:-src/api/schema.d.ts}"
