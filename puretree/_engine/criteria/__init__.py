"""Running a criterion inside a kernel."""
