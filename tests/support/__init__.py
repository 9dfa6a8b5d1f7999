"""What the end-to-end tests share, on the stand-in driver and on a real GPU."""
