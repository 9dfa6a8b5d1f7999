"""--print-arg and --watch."""
