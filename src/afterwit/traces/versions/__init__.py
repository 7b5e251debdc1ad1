"""Which version of the app made a run. `stated` reads what the run itself says of that."""
