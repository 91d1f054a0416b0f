"""The verdict on a result, and the report on what is wrong with it."""
