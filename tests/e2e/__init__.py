"""End-to-end tests on the stand-in driver."""
