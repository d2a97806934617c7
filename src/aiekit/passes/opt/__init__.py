"""One module per pass of `aiekit opt`, named after its flag."""
