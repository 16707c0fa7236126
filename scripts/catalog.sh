#!/usr/bin/env bash
# Rewrites provider/catalog/models.csv from the newest releases of its sources.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work"
"$work/bin/pip" install --quiet genai-prices
# Only data files are read from these two, so their dependencies are not needed.
"$work/bin/pip" install --quiet --no-deps --no-compile litellm pydantic-ai-slim
"$work/bin/python" scripts/catalog.py >"$work/models.csv"
mv "$work/models.csv" provider/catalog/models.csv
