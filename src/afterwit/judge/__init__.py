"""Whether a sentence follows from its references. The gate, review, beliefs and the inbox all ask here."""
