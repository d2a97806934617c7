"""Makes commands from a configuration or a runtime sequence, and checks them."""
