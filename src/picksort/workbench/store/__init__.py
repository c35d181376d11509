"""The workbench's store: one SQLite file with the user's work, its history, and computed results."""
