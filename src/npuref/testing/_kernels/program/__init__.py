"""A host program as the kernel."""
