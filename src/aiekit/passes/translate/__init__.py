"""One module per translation of `aiekit translate`, named after its flag."""
