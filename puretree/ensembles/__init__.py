"""Many models made into one."""
