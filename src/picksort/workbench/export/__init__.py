"""Writing a project's results, its report and the commands that repeat it."""
