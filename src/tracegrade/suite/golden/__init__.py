"""Golden cases: what is expected of runs, read from a file and matched to them."""

DEFINITION_KEY = "_definition"
