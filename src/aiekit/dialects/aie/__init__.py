"""The aie dialect: what the array holds and how it is wired."""
