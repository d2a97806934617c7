"""One emitter from the standard dialects to LLVM IR. `Emitter` walks; each other module is a table of rules."""
