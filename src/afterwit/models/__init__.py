"""Chat models and local encoders."""

import os

# Nothing may leave the machine unasked. These libraries report home by default, and read
# their switches when first imported, which is always after this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
