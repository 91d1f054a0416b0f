"""Choosing the cases of a run, running them, and looking into what fails."""
