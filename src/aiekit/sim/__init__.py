"""The array at register level, fed with the bytes that the compiler emits."""
