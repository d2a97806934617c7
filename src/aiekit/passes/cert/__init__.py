"""Between `aiex.cert` ops and the records of `aiekit.cert`."""
