"""CERT control code: jobs, pages and sections, their rules, assembly text and the assembler."""
