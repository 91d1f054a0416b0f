"""The ways of reaching a kernel."""
