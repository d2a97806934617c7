"""The aiex dialect: what the controller does at run time."""
