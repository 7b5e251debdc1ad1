"""What the suite says, in the language of a test."""

from functools import partial

from afterwit.text.templates import phrase

say = partial(phrase, "suite/wording.toml")
