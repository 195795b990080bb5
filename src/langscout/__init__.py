"""Choose the labelled language to train on when the target language has no labels."""

import os

# These libraries read their settings at import, so an entry point would set them too late.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
# Otherwise transformers asks the Hub to convert an encoder that has no safetensors file.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
