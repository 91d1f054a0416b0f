"""Case files of the vendor's tools, generated folders, and the files of reports."""
