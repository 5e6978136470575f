"""``python -m foretrack.server`` prints the OpenAPI document, from which the console's types are made."""

import json

from foretrack.server.app import openapi

print(json.dumps(openapi(), indent=2))
