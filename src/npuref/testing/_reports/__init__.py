"""The results of a run as text, JSON, JUnit XML and a page."""
