"""Memory Defense, against the synthetic texts of microsoft/presidio-research (MIT)."""

import json
from collections import Counter
from pathlib import Path

from afterwit.text import secrets
from benchmarks.measure import show

KINDS = {
    "CREDIT_CARD": "credit_card",
    "PHONE_NUMBER": "phone",
    "EMAIL_ADDRESS": "email",
    "IBAN_CODE": "iban",
    "US_SSN": "us_ssn",
    "IP_ADDRESS": "ip_address",
    "US_DRIVER_LICENSE": "driver_license",
}


def count(texts: list[dict]) -> Counter:
    """A match is right if it has the kind of a labelled span and covers all of it."""
    counts: Counter = Counter()
    for text in texts:
        labelled = [
            (span["start_position"], span["end_position"], KINDS[span["entity_type"]])
            for span in text["spans"]
            if span["entity_type"] in KINDS
        ]
        counts.update((kind, "labelled") for *_, kind in labelled)
        for found in secrets.find(text["full_text"]):
            counts[found.kind, "found"] += 1
            counts[found.kind, "right"] += any(
                kind == found.kind and found.start <= start and end <= found.end for start, end, kind in labelled
            )
    return counts


def run(data: Path) -> None:
    texts = json.loads((data / "pii/presidio-synthetic.json").read_bytes())
    # Examples from the even templates were read while the patterns were written.
    counts = count([text for text in texts if text["template_id"] % 2])
    for kind in [*sorted({kind for kind, _ in counts}), None]:
        right, found, labelled = (
            sum(n for (each, what), n in counts.items() if what == wanted and kind in (each, None))
            for wanted in ("right", "found", "labelled")
        )
        scores = f"{right / max(1, found):.3f}, {right / max(1, labelled):.3f}"
        show(f"{kind or 'all'}: precision and recall, of {labelled}", scores, "" if kind else "0.95 each")
